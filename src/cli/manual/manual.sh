#!/bin/sh
# Prints the man page, or docs/commands.md, from a built program's --help.
# Usage: manual.sh PROGRAM man|markdown
set -eu

overview=$("$1" --help)
pages=$(for command in $(echo "$overview" | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
    "$1" "$command" --help
done)
printf '%s\n%s\n' "$overview" "$pages" |
    awk -v format="$2" -v version="$("$1" --version)" -f "$(dirname "$0")/manual.awk"
