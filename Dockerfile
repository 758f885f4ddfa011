# docker build -t mcp-media-gateway .                                  in front of HTTP servers
# docker build -t mcp-media-gateway:launchers --target launchers .     also npx and uvx, for stdio servers
# docker build -t mcp-media-gateway --build-arg EXTRAS=heic,speech .   with these extras, of s3, otel, heic, speech and ocr
# docker build -t mcp-media-gateway --build-arg FONTS=fonts-noto-cjk . with these Debian packages of fonts

# Any Debian whose python3 is 3.11 or newer.
ARG BASE=debian:trixie-slim
# Only for the launchers: an image with Node.js in /usr/local, built for that Debian.
ARG NODE=node:24-trixie-slim

FROM ${BASE} AS system
# Without a font, text in an SVG is drawn as nothing. tini reaps what stdio servers orphan.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates fontconfig-config fonts-dejavu-core python3 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /data gateway \
    && install --directory --owner gateway --group gateway --mode 700 /data

FROM system AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
RUN python3 -m venv /opt/pip && python3 -m venv --without-pip /opt/gateway
ENV PATH=/opt/pip/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_PREFER_BINARY=1
RUN pip install --target /opt/uv uv==0.14.0
WORKDIR /source
ARG EXTRAS=s3,otel
COPY deploy/requirements.txt pyproject.toml ./
# uv can install what a project needs without the project, so this layer outlasts a change to the source.
RUN /opt/uv/bin/uv pip install --no-cache --python /opt/gateway \
    --requirements pyproject.toml ${EXTRAS:+--extra=$EXTRAS} --constraints requirements.txt
COPY README.md .
COPY codecs codecs
COPY gateway gateway
# A read-only file system could not keep bytecode, so every start would compile it again.
# olefile ships a module for Python 2, which nothing imports.
RUN pip --python /opt/gateway install --no-compile --no-deps . \
    && pip --python /opt/gateway check \
    && python3 -m compileall -q -j 0 -x olefile2 --invalidation-mode unchecked-hash /opt/gateway/lib

FROM system AS runtime
ARG FONTS=
RUN if [ -n "$FONTS" ]; then \
        apt-get update && apt-get install --yes --no-install-recommends $FONTS && rm -rf /var/lib/apt/lists/*; \
    fi
COPY --from=build /opt/gateway /opt/gateway
RUN ln -s /opt/gateway/bin/mcp-media-gateway /usr/local/bin/
# The store defaults to a folder under HOME. Naming it in a variable would override a config file's.
ENV HOME=/data MCP_MEDIA_GATEWAY_HTTP__HOST=0.0.0.0
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s CMD ["python3", "-I", "-c", "\
import http.client, os; \
gateway = http.client.HTTPConnection('127.0.0.1', int(os.getenv('MCP_MEDIA_GATEWAY_HTTP__PORT') or 8080)); \
gateway.request('GET', '/healthz'); \
raise SystemExit(gateway.getresponse().status != 200)"]
USER 10001:10001
ENTRYPOINT ["tini", "--", "mcp-media-gateway"]
CMD ["serve"]
ARG SOURCE= REVISION=
LABEL org.opencontainers.image.title="mcp-media-gateway" \
    org.opencontainers.image.description="A proxy that makes any MCP server's media work in any client" \
    org.opencontainers.image.version="0.3.0" \
    org.opencontainers.image.source="$SOURCE" \
    org.opencontainers.image.revision="$REVISION"

FROM ${NODE} AS node

FROM runtime AS launchers
COPY --from=node /usr/local/bin /usr/local/bin
COPY --from=node /usr/local/lib /usr/local/lib
COPY --from=build /opt/uv/bin/uv /opt/uv/bin/uvx /usr/local/bin/

# Last, so that it is the default target.
FROM runtime
