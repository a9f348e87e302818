#!/bin/sh
# Copies Rushlight into your own folders, with a menu entry and a command.
# With --uninstall, removes those again. Chats and models are kept either way.
set -eu
here=$(dirname "$(readlink -f "$0")")
data=${XDG_DATA_HOME:-$HOME/.local/share}
program=$HOME/.local/lib/rushlight
command=$HOME/.local/bin/rushlight
entry=$data/applications/rushlight.desktop
icon=$data/icons/hicolor/scalable/apps/rushlight.svg

command_is_ours() { [ "$(readlink "$command")" = "$program/rushlight" ]; }

case ${1:-} in
  --uninstall)
    if command_is_ours; then rm "$command"; fi
    rm -rf "$program" "$entry" "$icon"
    echo "Rushlight is removed. Your chats and models are kept."
    exit
    ;;
  "") ;;
  *) echo "Usage: $0 [--uninstall]" >&2 && exit 2 ;;
esac

mkdir -p "${program%/*}" "${command%/*}" "${entry%/*}" "${icon%/*}"
# The old copy goes only once the new one is whole. It may be the one that is being copied.
rm -rf "$program.new"
cp -a "$here" "$program.new"
rm -rf "$program"
mv "$program.new" "$program"
cp "$program/rushlight.svg" "$icon"

# A desktop entry unescapes its Exec line twice, and takes % for the start of a field.
quoted=$(printf %s "$program/rushlight" | sed 's/["`$\\]/\\&/g; s/\\/\\\\/g; s/%/%%/g')
{
  grep -v ^Exec= "$program/rushlight.desktop"
  printf 'Exec="%s"\n' "$quoted"
} >"$entry"

if [ -e "$command" ] && ! command_is_ours; then
  echo "$command belongs to another installation, and is left as it is."
else
  ln -sf "$program/rushlight" "$command"
fi
echo "Rushlight is in your menu. To remove it, run $program/install.sh --uninstall"
# Started from the menu, it would have nowhere to say that a system library is missing.
"$program/rushlight" doctor | grep PROBLEM || true
