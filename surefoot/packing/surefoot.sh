#!/bin/sh
exec "$(dirname "$(readlink -f "$0")")/python" -P -m surefoot "$@"
