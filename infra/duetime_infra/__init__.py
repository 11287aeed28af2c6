"""The two hosts of the handlers: the CDK construct and the local server."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = ["Duetime"]

if TYPE_CHECKING:
    from duetime_infra.cdk.construct import Duetime
else:
    # Lazy, so that local mode needs neither the CDK nor Node.
    def __getattr__(name: str) -> object:
        if name != "Duetime":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if not all(find_spec(module) for module in ("aws_cdk", "packaging", "uv")):
            raise ImportError(
                'The Duetime construct needs the "cdk" extra. Install Duetime again with it: '
                'in a checkout, pip install ".[cdk]".'
            )
        from duetime_infra.cdk.construct import Duetime

        return Duetime
