"""With this folder on PYTHONPATH, a worker runs the tests' own jobs, and one of them in place of a reader."""

import sys

if "mcp_media_gateway.workers.worker" in sys.orig_argv:
    import jobs

    sys.modules["gateway_codecs.archives"] = jobs
