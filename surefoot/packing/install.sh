# Surefoot for the Go2's own computer. `sh THIS_FILE [FOLDER]` unpacks the archive that follows this
# script into FOLDER, beside earlier bundles, and runs `surefoot doctor`.
set -eu
refuse() { echo "surefoot: $*" >&2; exit 2; }

[ "# $(tail -n +3 "$0" | sha256sum | cut -c1-64)" = "$(head -n 2 "$0" | tail -n 1)" ] ||
  refuse "$0 is damaged or cut short. Copy it again. Nothing was changed."
[ "$(uname -sm)" = "Linux @PROCESSOR@" ] ||
  refuse "$0 is for the robot's computer, Linux @PROCESSOR@, and this is $(uname -sm). Copy it there."
glibc=$(getconf GNU_LIBC_VERSION)
[ "${glibc#glibc 2.}" -ge @GLIBC_MINOR@ ] ||
  refuse "$0 needs glibc 2.@GLIBC_MINOR@, as in Ubuntu 20.04, and this computer has $glibc. Upgrade it."
case ${1:-} in -*) refuse "Usage: sh $0 [FOLDER]" ;; esac

bundles=$(realpath -m "${1:-$HOME/surefoot-bundles}")
name=@VERSION@-$(head -n 2 "$0" | tail -n 1 | cut -c3-10)
if [ ! -d "$bundles/$name" ]; then
  echo "Unpacking into $bundles/$name" >&2
  mkdir -p "$bundles" && draft=$(mktemp -d "$bundles/.unpacking-XXXXXX") ||
    refuse "$bundles cannot be written. Name another: sh $0 FOLDER"
  trap 'rm -rf "$draft"' EXIT
  trap 'exit 1' HUP INT TERM
  # Files get this computer's time: with no network, its clock may be years out.
  sed '1,/^# The archive$/d' "$0" | tar -xzm --ignore-zeros --no-same-owner -C "$draft" ||
    refuse "$0 could not be unpacked. It needs 650 MB in $bundles. Nothing was changed."
  chmod 755 "$draft"
  sync -f "$draft"  # a robot is often switched off at its battery
  mv -T "$draft" "$bundles/$name"
fi

file=$0
set --
for policy in "$bundles/$name"/policies/*; do
  [ ! -d "$policy" ] || set -- "$@" --policy "$policy"
done
"$bundles/$name/bin/surefoot" doctor "$@" || {
  echo "surefoot: this bundle is not in use yet. Mend what failed, and run: sh $file $bundles" >&2
  exit 1
}

ln -sfnT "$name" "$bundles/current"
command=$HOME/.local/bin/surefoot
case $(readlink "$command" || :) in */current/bin/surefoot) rm "$command" ;; esac
if mkdir -p "${command%/*}" && ln -sT "$bundles/current/bin/surefoot" "$command" 2>/dev/null; then
  echo "Installed as $command, which Ubuntu puts on the PATH when you next log in."
else
  echo "Installed as $bundles/current/bin/surefoot. $command is left as it was."
fi
[ $# = 0 ] || echo "Your policies are in $bundles/current/policies."
exit 0
# The archive
