package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/kube"
	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/why"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/view"
)

// completionTimeout keeps an unreachable API server from freezing the shell.
const completionTimeout = 3 * time.Second

func completeKubeFlags(root *cobra.Command, flags *genericclioptions.ConfigFlags) {
	cobra.CheckErr(root.RegisterFlagCompletionFunc("namespace", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return matching(namesOf(cmd.Context(), flags, corev1.SchemeGroupVersion.WithKind("Namespace"), ""), typed)
	}))
	cobra.CheckErr(root.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		config, _ := flags.ToRawKubeConfigLoader().RawConfig() // A broken kubeconfig offers nothing.
		return matching(slices.Sorted(maps.Keys(config.Contexts)), typed)
	}))
}

func completeCluster(flags *genericclioptions.ConfigFlags) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		namespace, err := kube.Namespace(flags)
		if err != nil || len(args) > 0 {
			return matching(nil, typed)
		}
		return matching(namesOf(cmd.Context(), flags, clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind), namespace), typed)
	}
}

// completeTarget offers clusters and kinds, and after "kind/" the objects of that kind.
func (o *whyOptions) completeTarget(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	namespace, err := o.namespace()
	if err != nil || len(args) > 0 {
		return matching(nil, typed)
	}
	kindText, _, hasKind := strings.Cut(typed, "/")
	if !hasKind {
		offers, directive := matching(namesOf(cmd.Context(), o.kube, clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind), namespace), typed)
		if len(offers) > 0 {
			return offers, directive
		}
		for _, k := range why.Kinds {
			offers = append(offers, strings.ToLower(k.Kind)+"/")
		}
		offers, directive = matching(offers, typed)
		return offers, directive | cobra.ShellCompDirectiveNoSpace
	}

	kind, err := why.ParseKind(kindText)
	if err != nil {
		return matching(nil, typed)
	}
	versions := []schema.GroupVersion{clusterv1.GroupVersion}
	switch kind {
	case why.ControlPlaneKind:
		versions[0].Group = "controlplane." + versions[0].Group
	case diagnosis.OpenStackMachineKind, why.InfraClusterKind, diagnosis.OpenStackServerKind:
		versions = view.Versions(kind)
	}
	var offers []string
	for _, version := range versions {
		if offers = namesOf(cmd.Context(), o.kube, version.WithKind(kind), namespace); offers != nil {
			break
		}
	}
	for i, name := range offers {
		offers[i] = kindText + "/" + name
	}
	return matching(offers, typed)
}

func matching(offers []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(offers, func(offer string) bool { return !strings.HasPrefix(offer, typed) }), cobra.ShellCompDirectiveNoFileComp
}

// namesOf returns nothing on any error: a completion has no place to show one.
func namesOf(ctx context.Context, flags *genericclioptions.ConfigFlags, kind schema.GroupVersionKind, namespace string) []string {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if c, err := kube.Connect(ctx, flags); err != nil || c.List(ctx, &list, client.InNamespace(namespace)) != nil {
		return nil
	}
	names := make([]string, len(list.Items))
	for i, item := range list.Items {
		names[i] = item.Name
	}
	return names
}
