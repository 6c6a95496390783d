# shellcheck shell=bash
# Completes parnmf's commands, options and choices from its --help, and file names otherwise.

_parnmf() {
    local program=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} words=
    if ((COMP_CWORD == 1)); then
        words="--help --version $("$program" --help 2>/dev/null |
            sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')"
    elif [[ $word == -* ]]; then
        words=$("$program" "$command" --help 2>/dev/null |
            sed -nE 's/^ +(-[a-z], )?(--[a-z0-9-]+).*/\2/p')
    elif [[ $previous =~ ^--[a-z0-9-]+$ ]]; then
        words=$("$program" "$command" --help 2>/dev/null |
            sed -nE "s/^ +(-[a-z], )?$previous ([a-z0-9_-]+(\\|[a-z0-9_-]+)+)( .*)?$/\\2/p")
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words//|/ }" -- "$word")
}

complete -o default -o bashdefault -F _parnmf parnmf
