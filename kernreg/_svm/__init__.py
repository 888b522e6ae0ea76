"""The estimators. The built-in machines register like any other plugin's."""

from kernreg._plugins.hooks import Register, hookimpl


@hookimpl
def register_machines(register: Register) -> None:
    register("svc", "kernreg:SVC")
    register("nu_svc", "kernreg:NuSVC")
    register("svr", "kernreg:SVR")
    register("nu_svr", "kernreg:NuSVR")
    register("quantile_svr", "kernreg:QuantileSVR")
    register("one_class_svm", "kernreg:OneClassSVM")
    register("svdd", "kernreg:SVDD")
