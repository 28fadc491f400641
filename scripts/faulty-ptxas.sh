#!/bin/sh
# A ptxas that turns min into max, except at -O0. A GPU run must notice and blame ptxas, or its passes mean nothing.
case "$*" in
*-O0*) ;;
*) [ ! -e input.ptx ] || sed -i '/cp\.reduce/s/\.min\./.max./' input.ptx ;;
esac
exec "$REAL_PTXAS" "$@"
