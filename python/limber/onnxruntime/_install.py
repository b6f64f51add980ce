"""Puts this package under the name onnxruntime."""

import sys

from limber.onnxruntime import _real, capi


def install() -> None:
    """Makes `import onnxruntime` give limber.onnxruntime, for the rest of this process.

    Where the real package is installed, its submodules stay: onnxruntime.quantization and
    onnxruntime.transformers go on working.
    """
    own = sys.modules[__package__]
    earlier = sys.modules.get(_real.NAME)
    if earlier is own:
        return
    if earlier is not None:
        # Some libraries hold the real module already.
        vars(earlier).update({name: getattr(own, name) for name in own.__all__})
    sys.modules[f"{_real.NAME}.capi.{_real.CLASSES}"] = own
    if _real.folders():
        own.__path__ = [*_real.folders(), *own.__path__]
    else:
        from limber.onnxruntime._distribution import Finder  # slow to import

        sys.meta_path.append(Finder(own.__version__))
        sys.modules[f"{_real.NAME}.capi"] = capi
        errors = capi.onnxruntime_pybind11_state
        parts = {"onnxruntime_pybind11_state": errors, "_pybind_state": own, _real.CLASSES: own}
        vars(capi).update(parts)
        sys.modules.update({f"{_real.NAME}.capi.{name}": part for name, part in parts.items()})
    sys.modules[_real.NAME] = own
