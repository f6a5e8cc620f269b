"""A BentoML endpoint that does nothing. Like ours, it keeps no access log."""

import bentoml


@bentoml.service(logging={"access": {"enabled": False}})
class Empty:
    @bentoml.api
    def nothing(self) -> dict:
        return {}
