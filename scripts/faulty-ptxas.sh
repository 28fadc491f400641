#!/bin/sh
# A ptxas that turns min into max. A GPU run must notice, or its passes mean nothing.
[ ! -e input.ptx ] || sed -i '/cp\.reduce/s/\.min\./.max./' input.ptx
exec "$REAL_PTXAS" "$@"
