"""All outgoing HTTP, so that every request follows the same rules for proxies and TLS.

connections   pooled connections, direct or through a proxy
tls           the certificate authorities to trust
download      a plain GET
"""
