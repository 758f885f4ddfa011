"""One OpenTelemetry span a request, inside the caller's trace, whose context passes on unchanged."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from mcp_media_gateway import __version__
from mcp_media_gateway.errors import UsageError
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Message

if TYPE_CHECKING:
    from opentelemetry.trace import Span

_CONTEXT = ("traceparent", "tracestate")


class Traces:
    """Exports over OTLP/HTTP, set up by the standard OTEL_* variables."""

    def __init__(self) -> None:
        try:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import Resource
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor
        except ImportError:
            raise UsageError("log.traces needs the otel extra: reinstall with [otel]") from None
        name = os.environ.get("OTEL_SERVICE_NAME", "mcp-media-gateway")
        service = Resource.create({"service.name": name, "service.version": __version__})
        self._provider = TracerProvider(resource=service)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("mcp-media-gateway")

    def start(self, request: Message, server: str, tool: str | None, headers: Mapping[str, str]) -> "Span":
        from opentelemetry import propagate, trace

        in_body = {key: text for key in _CONTEXT if (text := rawjson.string(request.meta.get(key)))}
        method = (request.method or "")[:100]
        attributes = {"mcp.method.name": method, "mcp.gateway.server": server}
        if tool:
            attributes["gen_ai.tool.name"] = tool[:100]
        return self._tracer.start_span(
            method, propagate.extract(in_body or headers), trace.SpanKind.SERVER, attributes
        )

    def end(self, span: "Span", outcome: str, phases: Mapping[str, float]) -> None:
        from opentelemetry.trace import StatusCode

        span.set_attribute("mcp.gateway.outcome", outcome)
        span.set_attributes({f"mcp.gateway.{phase}_seconds": spent for phase, spent in phases.items()})
        if outcome in ("error", "tool_error"):
            span.set_status(StatusCode.ERROR)
        span.end()

    def close(self) -> None:
        self._provider.shutdown()
