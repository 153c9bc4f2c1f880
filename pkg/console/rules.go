package console

// Phrases that several rules share.
var (
	panicked    = oneOf("Kernel panic - not syncing")
	unreachable = oneOf("Network is unreachable", "network is unreachable")
	timedOut    = oneOf("timeout", "Timeout", "timed out", "deadline")
	noSpace     = oneOf("No space left on device", "no space left on device")
	notADisk    = oneOf("directory watch", "inotify", "/sys/fs/cgroup", "efivar")
	notYetValid = oneOf("certificate is not valid yet", "certificate is not yet valid", "is not yet valid: current time")
	badCert     = notYetValid.or("x509:", "the certificate has expired", "SSL certificate problem")

	noDatasource = oneOf("Datasource DataSourceNone", "Used fallback datasource", "Giving up on md", "no datasource found!",
		"No instance datasource found", "[ERROR]: Unable to get metadata", "error acquiring via platform")
	askedMetadata = oneOf("user_data: attempt #")
	ignitionError = oneOf("Ignition failed:", "failed to acquire config:", "failed to fetch config:")

	phaseError = oneOf("error execution phase")
	discovery  = oneOf("couldn't validate the identity of the API Server")
	joinError  = phaseError.or(discovery...)
	// The network errors of these steps are not about the cluster's endpoint.
	pastDiscovery = oneOf("wait-control-plane", "phase kubelet-", "phase upload-", "phase addon", "phase mark-",
		"phase control-plane-join", "phase bootstrap-token", "admin user")
	pullError  = oneOf("[ERROR ImagePull]")
	fatalError = joinError.or(pullError...).or("Ignition failed:", "failed run of stage")
)

// Ignition retries for ever. Ten quick attempts take half a minute, and four that time out at least as long.
const (
	tenthAttempt  = `^[1-9]\d+ .*? GET (?:error|result: (?:Internal|Bad Gateway|Service|Gateway))`
	fourthAttempt = `^(?:[4-9]|[1-9]\d+) .*? GET error`
)

const version = `v?(1\.\d{1,2}\.\d{1,2})`

// rules is all that is known about what guests print. Where several rules fit one mark, the first is used.
var rules = []rule{
	// Progress.
	{marks: oneOf("Linux version", "SeaBIOS (version"), then: pattern(`^\d+\.\d`), proves: newBoot},
	{marks: oneOf("running 'init-local'", "Stage: fetch-offline", "booting Talos"), proves: newBoot | userland},
	{marks: oneOf("Welcome to"), then: pattern(`^[A-Z]`), proves: userland},
	{marks: oneOf("Cloud-init v.", "Switching root", "[talos]"), proves: userland},
	{marks: oneOf("login:", "Multi-User System", "running 'modules:"), proves: userland | multiUser},
	{marks: oneOf("| global |", "DHCPv4 address", "DHCPv6 address", "assigned address"), proves: address},
	{marks: oneOf("| True |"), then: pattern(`^(?:\d\d?|1[013-9]\d|12[^7]|2\d\d)\.\d+\.\d+\.\d+ \|`), proves: address},
	{marks: oneOf("Datasource DataSourceOpenStack", "Datasource DataSourceEc2"), proves: userData | finished},
	{marks: oneOf("Datasource DataSourceConfigDrive", "Datasource DataSourceNoCloud"), proves: userData | finished},
	{marks: oneOf("GET result: OK", "GET result: Not Found"), proves: userland | address | userData | downloaded},
	{marks: oneOf("fetch passed", "machine config loaded successfully"), proves: upToAccepted | downloaded},
	{marks: oneOf("files passed"), proves: upToAccepted | downloaded | filesWritten},
	{marks: oneOf("[init] Using Kubernetes version", "[preflight] Running pre-flight checks"), proves: upToToolRuns},
	{marks: oneOf("[INFO] using", "[INFO] Using"), then: pattern(`^[\w.+-]+ as release`), proves: upToToolRuns},
	{marks: oneOf("[INFO] systemd: Starting k3s", "[INFO] unpacking tarball"), proves: upToToolRuns},
	{marks: oneOf("[preflight] Pulling images"), proves: upToChecked},
	{marks: oneOf("[preflight] Reading configuration from"), proves: upToDiscovered},
	{marks: oneOf("[certs] Using certificateDir", "[kubelet-start] Writing", "[kubelet-start] Starting"), proves: upToPrepared},
	{marks: oneOf("control plane components are healthy", "[upload-config] Storing", "[mark-control-plane] Marking"), proves: upToNodeUp},
	{marks: oneOf("Started rke2-", "Started Rancher Kubernetes Engine", "Started k3s", "Started Lightweight Kubernetes"), proves: upToNodeUp},
	{marks: oneOf("control-plane has initialized successfully", "This node has joined the cluster", "machine is running and ready"),
		proves: upToNodeUp | joined},

	// Firmware, kernel and initramfs.
	{marks: oneOf("No bootable device", "No bootable option or device", "grub rescue>", "you need to load the kernel first"),
		kind: GuestBootFailed, until: newBoot | userland, say: "The guest cannot boot: its firmware or boot loader finds no system on the disk."},
	{marks: panicked, then: pattern(`^: VFS`),
		kind: GuestBootFailed, until: userland, say: "The guest's kernel panicked because it cannot mount the root file system."},
	{marks: panicked, then: pattern(`^: (?:Out of memory|System is deadlocked on memory)`),
		kind: GuestBootFailed, until: userland, say: "The guest's kernel panicked because it ran out of memory."},
	{marks: panicked, kind: GuestBootFailed, until: userland, say: "The guest's kernel panicked."},
	{marks: oneOf("Could not boot.", "Warning: Could not boot", "Gave up waiting for root", "Dropping to a shell!", "requires a manual fsck"),
		kind: GuestBootFailed, until: userland, say: "The guest cannot boot: its initramfs cannot find or mount the root file system."},
	{marks: oneOf("Entering emergency mode", "You are in emergency mode", "Welcome to emergency mode",
		"Reached target Emergency Mode", "Reached target emergency.target"),
		kind: GuestBootFailed, until: multiUser | filesWritten, vague: true, say: "The guest failed to boot and stopped in emergency mode."},

	// A full disk or a bad certificate explains whichever step it ends.
	{marks: fatalError, with: noSpace, kind: GuestDiskFull, until: prepared | filesWritten, say: diskFull},
	{marks: noSpace, without: notADisk, given: checked, kind: GuestDiskFull, until: nodeUp, say: diskFull},
	{marks: noSpace, without: notADisk, kind: GuestDiskFull, until: checked | filesWritten, say: diskFull},
	{marks: pullError, with: badCert, proves: upToChecked, kind: CertificateInvalid, until: prepared,
		say: "kubeadm cannot pull images because the registry's certificate is not trusted, or not valid by the guest's clock."},
	{marks: fatalError, with: notYetValid.or("certificate has expired"), kind: CertificateInvalid, until: prepared | filesWritten, say: wrongClock},
	{marks: joinError, with: oneOf("none of the public keys", "is not pinned"), proves: upToAPIReached, kind: CertificateInvalid, until: discovered,
		say: "The cluster's CA certificate does not match the hash in the join configuration."},
	{marks: fatalError, with: oneOf("x509: certificate is valid for", "x509: cannot validate certificate for"),
		kind: CertificateInvalid, until: prepared | filesWritten, say: "A server's certificate is not valid for the name or address that the guest uses."},
	{marks: fatalError, with: badCert, kind: CertificateInvalid, until: prepared | filesWritten, say: untrusted},
	{marks: oneOf("the certificate is not valid yet"), kind: CertificateInvalid, confirm: failure, until: nodeUp, say: wrongClock},
	{marks: notYetValid, kind: CertificateInvalid, confirm: failure, until: toolRuns | downloaded, vague: true, say: wrongClock},
	{marks: oneOf("x509: certificate signed by", "SSL certificate problem: unable", "SSL certificate problem: self"),
		kind: CertificateInvalid, confirm: failure, until: toolRuns | downloaded, vague: true, say: untrusted},

	// Network and metadata.
	{marks: oneOf("Net device info"), proves: noAddress},
	{marks: oneOf("Failed to start"), then: pattern(`^.{0,50}(?:Wait for Network|Wait Online|Raise network interfaces)`), unless: address, proves: waitFailed},
	{marks: unreachable, with: oneOf("Calling 'http://169.254."), given: noAddress | waitFailed, unless: toolRuns,
		kind: GuestNetworkDown, until: address | userData, say: noNetwork},
	{marks: unreachable, with: oneOf("169.254.169.254"), without: timedOut.or("refused"), unless: address, proves: noRoute},
	{marks: fatalError.or(unreachable...), with: unreachable, given: noAddress, kind: GuestNetworkDown, until: address, say: noNetwork},
	{marks: oneOf("unable to select an IP from default routes", "no default routes found"), given: noAddress,
		kind: GuestNetworkDown, confirm: failure, until: address, say: noNetwork},
	{marks: noDatasource, given: noAddress | noRoute, kind: GuestNetworkDown, until: address | userData, say: noNetwork},
	{marks: noDatasource, kind: MetadataUnreachable, until: userData, say: noMetadata},
	{marks: askedMetadata, then: pattern(tenthAttempt), with: unreachable, unless: address,
		kind: GuestNetworkDown, until: address | userData | multiUser, say: noNetwork},
	{marks: askedMetadata, then: pattern(tenthAttempt), kind: MetadataUnreachable, until: userData | multiUser, say: noMetadata},
	{marks: askedMetadata, then: pattern(fourthAttempt), with: timedOut, kind: MetadataUnreachable, until: userData | multiUser, say: noMetadata},

	// User data. cloud-init goes on after a part that it cannot use, and another part may do the job.
	{marks: oneOf("Unhandled non-multipart", "Unhandled unknown content-type"), proves: userData, kind: UserDataRejected, confirm: finished, until: accepted,
		say: "cloud-init ignored the user data because it does not know the format."},
	{marks: oneOf("Failed loading yaml blob", "Failed at merging in cloud config part", "Ignoring jinja template",
		"Failed to shellify", "cc_runcmd.py'>) failed"),
		kind: UserDataRejected, confirm: finished, until: accepted, say: "cloud-init ignored the user data because it cannot parse it."},
	{marks: ignitionError, then: pattern(`^config is not valid`), with: oneOf("invalid character '#'"), proves: userData,
		kind: UserDataRejected, until: accepted | multiUser, say: "Ignition rejected the user data, whose format is cloud-config or a script."},
	{marks: ignitionError, then: pattern(`^(?:unsupported|invalid) config version`), proves: userData,
		kind: UserDataRejected, until: accepted | multiUser, say: "Ignition rejected the user data because it does not support its config version."},
	{marks: ignitionError, then: pattern(`^config is not valid`), proves: userData,
		kind: UserDataRejected, until: accepted | multiUser, say: "Ignition rejected the user data as an invalid config."},
	{marks: oneOf("failed to load config via platform", "failed to validate config acquired via platform"), proves: userData,
		kind: UserDataRejected, until: accepted, say: "Talos rejected the user data as an invalid machine configuration."},

	// Ignition.
	{marks: oneOf("attempt #"), then: pattern(tenthAttempt), with: badCert, kind: CertificateInvalid, until: downloaded | multiUser,
		say: "Ignition cannot download a file because the server's certificate is not trusted, or not valid by the guest's clock."},
	{marks: oneOf("attempt #"), then: pattern(tenthAttempt), without: askedMetadata, kind: IgnitionFailed, until: downloaded | multiUser,
		say: "Ignition keeps failing to download a file that its config names."},
	{marks: oneOf("Ignition failed:"), then: pattern(`^(?:failed to )?create (files|partitions|filesystems|units|users|raids|luks)`),
		kind: IgnitionFailed, until: filesWritten | multiUser, say: "Ignition failed to create the $1 in its config."},
	{marks: oneOf("Ignition failed:"), kind: IgnitionFailed, until: filesWritten | multiUser, say: ignitionFailed},
	{marks: oneOf("Failed to start Ignition (", "Failed to start ignition-"), then: pattern(`^(?:fetch|disks|mount|files|kargs)`),
		kind: IgnitionFailed, until: filesWritten | multiUser, vague: true, say: ignitionFailed},

	// The tools and their versions.
	{marks: oneOf("kubeadm: not found", "kubeadm: command not found", "bin/kubeadm: No such file"), proves: upToAccepted,
		kind: BootstrapToolMissing, until: toolRuns, say: "kubeadm is not installed in the image, or is not on the PATH."},
	{marks: oneOf("[ERROR CRI]"), proves: upToToolRuns, kind: BootstrapToolMissing, until: checked, say: noRuntime},
	{marks: phaseError.or("[preflight] Some fatal errors occurred"), with: oneOf("failed to create new CRI runtime service"),
		proves: upToToolRuns, kind: BootstrapToolMissing, until: prepared, say: noRuntime},
	{marks: oneOf("[ERROR KubeletVersion]"), with: oneOf("executable file not found"), proves: upToToolRuns,
		kind: BootstrapToolMissing, until: checked, say: "The kubelet is not installed in the image, or is not on the PATH."},
	{marks: oneOf("containerd:", "crictl:", "kubelet:"), then: pattern(`^(?:command )?not found`),
		kind: BootstrapToolMissing, confirm: failure, until: toolRuns, vague: true, say: "The container runtime, crictl or the kubelet is not installed in the image."},
	{marks: oneOf("Unit"), then: pattern(`^(containerd|crio|kubelet|rke2-server|rke2-agent|k3s|k3s-agent)\.service (?:not found|could not be found)`),
		kind: BootstrapToolMissing, confirm: failure, until: toolRuns, vague: true, say: "The $1 service is not installed in the image."},
	{marks: oneOf("[ERROR KubeletVersion]"), then: pattern(`Kubelet version: "` + version + `[^"]*" Control plane version: "` + version), proves: upToToolRuns,
		kind: VersionSkew, until: checked, say: "The image's kubelet version $1 is newer than the control plane's version $2."},
	{marks: oneOf("[ERROR KubeletVersion]"), without: oneOf("couldn't get kubelet version"), proves: upToToolRuns,
		kind: VersionSkew, until: checked, say: "The image's kubelet version is not supported by kubeadm or the control plane."},
	{marks: oneOf("only supports deploying clusters with"), then: pattern(`^the control plane version >= ` + version + `\. Current version: ` + version),
		proves: upToToolRuns, kind: VersionSkew, until: prepared, say: "The cluster's version $2 is older than the image's kubeadm supports, which is $1 or later."},
	{marks: oneOf("only supports deploying clusters with"), proves: upToToolRuns,
		kind: VersionSkew, until: prepared, say: "The cluster's version is older than the image's kubeadm supports."},
	{marks: oneOf("uses an old API spec"), proves: upToAccepted,
		kind: VersionSkew, until: checked, say: "The version of the kubeadm configuration is older than the image's kubeadm supports."},
	{marks: oneOf("uses an experimental API spec", `is registered for version "kubeadm.k8s.io/`), proves: upToAccepted,
		kind: VersionSkew, confirm: failure | finished, until: toolRuns, say: "The version of the kubeadm configuration is not supported by the image's kubeadm."},

	// kubeadm's checks.
	{marks: pullError, with: oneOf("no such host", "server misbehaving", ":53:", "failure in name resolution"), proves: upToChecked,
		kind: ImagePullFailed, until: prepared, say: "kubeadm cannot pull images because DNS does not resolve the registry's name."},
	{marks: pullError, with: oneOf("not found", "NotFound", "manifest unknown"), without: oneOf("executable file"), proves: upToChecked,
		kind: ImagePullFailed, until: prepared, say: "kubeadm cannot pull an image because the registry does not have it."},
	{marks: pullError, with: oneOf("Unauthorized", "unauthorized", "Forbidden", "access denied", "Too Many Requests"), proves: upToChecked,
		kind: ImagePullFailed, until: prepared, say: "kubeadm cannot pull images because the registry denies access."},
	{marks: pullError, with: timedOut.or(unreachable...).or("connection refused", "no route to host"), proves: upToChecked,
		kind: ImagePullFailed, until: prepared, say: "kubeadm cannot pull images because it cannot reach the registry."},
	{marks: pullError, proves: upToChecked, kind: ImagePullFailed, until: prepared, say: "kubeadm cannot pull the control plane's images."},
	{marks: oneOf("[ERROR NumCPU]"), then: pattern(`CPUs (\d) is less than the required (\d)`), proves: upToToolRuns,
		kind: PreflightFailed, until: checked, say: "kubeadm's preflight check NumCPU failed: the guest has $1 CPU and needs $2."},
	{marks: oneOf("[ERROR Mem]"), then: pattern(`less than the minimum (\d{3,4}) MB`), proves: upToToolRuns,
		kind: PreflightFailed, until: checked, say: "kubeadm's preflight check Mem failed: the guest has less than $1 MB of memory."},
	{marks: oneOf("[ERROR"), then: pattern(`^(` + checks + `)(?:-[\w.-]*)?\]`), proves: upToToolRuns,
		kind: PreflightFailed, until: checked, say: "kubeadm's preflight check $1 failed."},
	{marks: oneOf("[ERROR"), then: pattern(`^[A-Z][\w.-]*\]:`), given: toolRuns, kind: PreflightFailed, until: checked, say: checkFailed},
	{marks: phaseError, with: oneOf("preflight checks failed"), kind: PreflightFailed, until: checked, vague: true, say: checkFailed},
	{marks: oneOf("[preflight] Some fatal errors occurred"), proves: upToToolRuns},
	{marks: oneOf("you can make a check non-fatal"), kind: PreflightFailed, until: checked, vague: true, say: checkFailed},

	// kubeadm's phases. While it still retries, nothing has failed.
	{marks: phaseError, then: pattern(`^check-etcd`), proves: upToDiscovered, kind: EtcdJoinFailed, until: nodeUp,
		say: "kubeadm cannot join etcd because the existing etcd cluster is unhealthy or out of reach."},
	{marks: phaseError, then: pattern(`^(?:control-plane-join/etcd|etcd-join)`), proves: upToPrepared, kind: EtcdJoinFailed, until: nodeUp,
		say: "kubeadm failed to add this control plane to the etcd cluster."},
	{marks: joinError, with: oneOf("could not find a JWS signature", "is invalid for this cluster or it has expired"), proves: upToAPIReached,
		kind: JoinTokenInvalid, until: discovered, say: "The cluster does not know the join token, which has expired or was deleted."},
	{marks: joinError, with: oneOf("failed to verify JWS signature", "ConfigMap: Unauthorized", "config map: Unauthorized"), proves: upToAPIReached,
		kind: JoinTokenInvalid, until: prepared, say: "The cluster does not accept the join token."},
	{marks: joinError, with: oneOf("no such host", "server misbehaving", ":53:"), without: pastDiscovery, proves: upToChecked,
		kind: APIServerUnreachable, until: apiReached, say: "kubeadm cannot reach the API server because DNS does not resolve the endpoint's name."},
	{marks: joinError, with: oneOf("connection refused"), without: pastDiscovery, proves: upToChecked,
		kind: APIServerUnreachable, until: apiReached, say: "kubeadm cannot reach the API server: the endpoint refuses connections."},
	{marks: joinError, with: unreachable.or("no route to host"), without: pastDiscovery, proves: upToChecked,
		kind: APIServerUnreachable, until: apiReached, say: "kubeadm cannot reach the API server: there is no route to the endpoint."},
	{marks: joinError, with: oneOf(": EOF", "connection reset"), without: pastDiscovery, proves: upToChecked,
		kind: APIServerUnreachable, until: apiReached, say: "kubeadm cannot reach the API server: the endpoint closes connections."},
	{marks: joinError, with: oneOf("Timeout exceeded", "i/o timeout", "handshake timeout", "timed out", "context deadline"), without: pastDiscovery,
		proves: upToChecked, kind: APIServerUnreachable, until: apiReached, say: "kubeadm timed out trying to reach the API server."},
	{marks: oneOf("The kubelet is not healthy after"), proves: upToPrepared, kind: ControlPlaneUnhealthy, until: nodeUp, say: kubeletDown},
	{marks: phaseError, then: pattern(`^(?:kubelet-start|kubelet-wait-bootstrap)`), with: timedOut.or("crisocket", "healthz"), proves: upToPrepared,
		kind: ControlPlaneUnhealthy, until: nodeUp, say: kubeletDown},
	{marks: phaseError, then: pattern(`^(?:control-plane-join/)?wait-control-plane`), proves: upToPrepared,
		kind: ControlPlaneUnhealthy, until: nodeUp, say: controlPlaneDown},
	{marks: oneOf("could not bootstrap the admin user", "API server is not healthy after", "kube-apiserver is not healthy after"), proves: upToPrepared,
		kind: ControlPlaneUnhealthy, until: nodeUp, say: controlPlaneDown},
	{marks: phaseError, then: pattern(`^(` + phases + `)`), without: oneOf("could not bootstrap the admin user"), proves: upToToolRuns,
		kind: BootstrapScriptFailed, until: nodeUp, say: "The kubeadm command failed in its $1 phase."},
	{marks: joinError.or("To see the stack trace of this error"), proves: upToAccepted,
		kind: BootstrapScriptFailed, until: toolRuns, vague: true, say: "The kubeadm command failed."},

	// The script. It has no "set -e", so a failed command matters only if the bootstrap then fails.
	{marks: oneOf("failed run of stage"), then: pattern(`^init-local`),
		kind: BootstrapScriptFailed, confirm: failure | finished, until: accepted, vague: true, say: crashed},
	{marks: oneOf("failed run of stage"), then: pattern(`^(?:init|modules-final)`), kind: BootstrapScriptFailed, until: toolRuns, say: crashed},
	{marks: oneOf("Job for"), then: pattern(`^(rke2-server|rke2-agent|k3s|k3s-agent)\.service failed`), proves: upToToolRuns,
		kind: BootstrapScriptFailed, until: nodeUp, say: serviceFailed},
	{marks: oneOf("Job for"), then: pattern(`^(containerd|crio|docker|kubelet)\.service failed`),
		kind: BootstrapScriptFailed, confirm: failure | finished, until: toolRuns, vague: true, say: serviceFailed},
	{marks: oneOf("Job for"), then: pattern(`^[\w@.-]+\.service failed`),
		kind: BootstrapScriptFailed, confirm: failure, until: toolRuns, vague: true, say: "The bootstrap script failed after a service did not start."},
	{marks: oneOf("failed to pull image", "failed to pull and unpack image"),
		kind: ImagePullFailed, confirm: failure, until: toolRuns, vague: true, say: "The bootstrap script cannot pull a container image."},
	{marks: oneOf("Failed to run module scripts_user", "Failed to run module scripts-user", "cc_scripts_user.py'>) failed"), proves: upToAccepted,
		kind: BootstrapScriptFailed, until: toolRuns, vague: true, say: "A command in the bootstrap script failed."},
}

// The names that a message may take from the log.
const (
	checks = `NumCPU|Mem|Swap|Hostname|IsPrivilegedUser|SystemVerification|Firewalld|HTTPProxy|HTTPProxyCIDR|KubernetesVersion|KubeletVersion` +
		`|ExternalEtcdVersion|ExternalEtcdClientCertificates|ContainerRuntimeVersion|Port-(?:6443|2379|2380|10250|10257|10259)|Port` +
		`|FileExisting-(?:conntrack|crictl|iptables|ip|mount|nsenter|socat|ethtool|losetup|cp)|FileExisting|FileAvailable|DirAvailable|Service` +
		`|FileContent--proc-sys-net-(?:ipv4-ip_forward|bridge-bridge-nf-call-iptables)|FileContent`
	phases = `certs|kubeconfig|etcd|control-plane-prepare|control-plane-join|control-plane|kubelet-start|kubelet-finalize` +
		`|upload-config|upload-certs|mark-control-plane|bootstrap-token|addon`
)

// Sentences that several rules share.
const (
	diskFull         = "The guest's disk is full."
	wrongClock       = "A certificate has expired or is not yet valid by the guest's clock."
	untrusted        = "The guest does not trust a certificate that it was shown."
	noNetwork        = "The guest's network is down: it has no IP address or no route."
	noMetadata       = "The guest cannot get its user data from the metadata service or a config drive."
	ignitionFailed   = "Ignition failed to apply its config."
	noRuntime        = "The container runtime is not installed or not running."
	checkFailed      = "One of kubeadm's preflight checks failed."
	kubeletDown      = "The kubelet did not become healthy, or did not register, while kubeadm waited."
	controlPlaneDown = "The control plane did not become healthy while kubeadm waited."
	crashed          = "cloud-init crashed, so the bootstrap script failed to run."
	serviceFailed    = "The bootstrap script failed to start the $1 service."
)
