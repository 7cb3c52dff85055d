#!/bin/sh
# The bundle's Python, whatever ROS 2 or another Python has set up in this shell.
bundle=$(dirname "$(dirname "$(readlink -f "$0")")")
unset CYCLONEDDS_HOME LD_LIBRARY_PATH LD_PRELOAD PYTHONHOME PYTHONPATH
export PYTHONNOUSERSITE=1
if [ -z "${SUREFOOT_TERMS+given}" ] && [ -d "$bundle/terms" ]; then
  SUREFOOT_TERMS=$(printf '%s:' "$bundle"/terms/*)
  export SUREFOOT_TERMS
fi
exec "$bundle/python/bin/python3" "$@"
