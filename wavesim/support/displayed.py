"""The hooks through which notebooks show our objects. The views load when one is first shown."""

from __future__ import annotations


class Displayed:
    __slots__ = ()

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        from wavesim.notebook.views import show

        return show(self)._repr_mimebundle_()

    def _repr_html_(self) -> str:
        return self._repr_mimebundle_()["text/html"]
