from types import SimpleNamespace


def BoolOpt(name: str, default: bool, help: str) -> dict[str, bool]:
    return {name: default}


class ConfigOpts(SimpleNamespace):
    def register_opt(self, option: dict[str, bool], group: str) -> None:
        setattr(self, group, SimpleNamespace(**option))


CONF = ConfigOpts(
    drivers=SimpleNamespace(disabled_drivers=[]),
    capi_helm=SimpleNamespace(helm_chart_name="chart", helm_chart_repo=None),
)
