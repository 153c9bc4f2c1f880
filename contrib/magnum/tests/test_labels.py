import pytest

from candor_magnum.helm import labels


def test_inherited_labels_stay_with_magnum(db):
    db.set(labels={"kube_tag": "v1.33", "container_infra_prefix": "registry/"})
    own = {"pool": "blue", "node.kubernetes.io/class": "gpu", "example.org/empty": ""}
    group = db.add("a", labels=db.cluster().labels | {"kube_tag": "v1.34"} | own)
    labels.validate(db.cluster(), group)
    assert labels.for_nodes(db.cluster(), group) == own


@pytest.mark.parametrize(
    ("key", "value", "fault"),
    [
        ("node-role.kubernetes.io/worker", "", "prefix is reserved"),
        ("k8s.io/x", "y", "prefix is reserved"),
        ("capi.stackhpc.com/node-group", "other", "prefix is reserved"),
        ("two words", "y", "key is not valid"),
        ("/x", "y", "key is not valid"),
        ("Example.org/x", "y", "key is not valid"),
        ("x", "a,b=c", "value must be"),
        ("x", "{{ .Values }}", "value must be"),
        ("x", "y\n", "value must be"),
        ("x", "y" * 64, "value must be"),
    ],
)
def test_what_the_kubelet_would_refuse(db, key, value, fault):
    group = db.add("a", labels={key: value})
    with pytest.raises(labels.InvalidLabel, match=fault):
        labels.validate(db.cluster(), group)
    assert labels.for_nodes(db.cluster(), group) == {}
