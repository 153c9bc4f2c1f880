"""Reads a workload cluster, with a certificate from Magnum."""

import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa


def nodes(cluster, selector, folder):
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    subject = x509.Name.from_rfc4514_string("CN=admin,O=system:masters")
    request = x509.CertificateSigningRequestBuilder().subject_name(subject).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    body = {"cluster_uuid": cluster.uuid, "csr": request.public_bytes(pem).decode()}
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
    client, authority = folder / "client.pem", folder / "ca.pem"
    client.write_text(private + cluster.tenant.call("POST", "/certificates", body)["pem"])
    authority.write_text(cluster.tenant.call("GET", f"/certificates/{cluster.uuid}")["pem"])
    response = requests.get(
        cluster.show()["api_address"] + "/api/v1/nodes",
        params={"labelSelector": selector},
        cert=str(client),
        verify=str(authority),
        timeout=60,
    )
    response.raise_for_status()
    return response.json()["items"]
