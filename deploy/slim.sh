#!/bin/sh
# Take out of an environment what the libraries' wheels carry and Separatrix never loads.
# Usage: slim.sh VENV
# Install with UV_LINK_MODE=copy, or stripping would change the files in uv's cache too.
set -eu
cd "$1"/lib/python*/site-packages

# Their own tests, and what is needed only to compile or type-check against them.
find . -type d \( -name tests -o -name include -o -name sample_data \) -prune -exec rm -r {} +
find . -type f -regextype egrep -regex '.*\.(a|c|cc|cpp|h|pxd|pxi|pyi|pyx)' -delete
# Arrow's RPC and cloud file systems. Buckets are reached through obstore.
rm -f pyarrow/*flight* pyarrow/libarrow_s3* pyarrow/libarrow_gcs* pyarrow/libarrow_azure*
# Debugging symbols. Libraries that auditwheel has patched may not survive this, so it names few.
find csimdjson* fontTools kiwisolver pyreadstat uvloop -name '*.so' -exec strip --strip-debug {} +
