#!/bin/sh
# Rewrites requirements.txt, the versions that the image may install, whichever extras it is built with.
# Needs uv. Add --upgrade for the newest.
# Resolved for the oldest Python that the gateway supports, so that one list serves any base image.
set -eu
cd "$(dirname "$0")/.."
uv pip compile pyproject.toml --extra s3 --extra otel --extra heic --extra all \
    --python-version 3.11 --python-platform linux \
    --no-header --no-annotate --quiet --output-file deploy/requirements.txt "$@"
