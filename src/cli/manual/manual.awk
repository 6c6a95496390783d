# Turns the overview and each command's --help into a man page or Markdown. A long group of options
# that several commands have is printed once, at the end.

function roff(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\\\-", text)
    return "\\&" text
}

function cell(text) {
    gsub(/\|/, "\\\\|", text)
    return text
}

function heading(level, text) {
    if (format == "man")
        print level == 2 ? ".SH " toupper(text) : ".SS " text
    else
        print "\n" substr("###", 1, level) " " text
}

function paragraph(text) {
    print format == "man" ? ".PP\n" roff(text) : "\n" text
}

function synopsis(text) {
    print format == "man" ? ".PP\n.B " roff(text) : "\n```text\n" text "\n```"
}

# `rows` has a line for each term, with a tab before its meaning.
function table(title, rows,    count, line, field, i) {
    if (format != "man")
        print "\n| " title " | meaning |\n| --- | --- |"
    count = split(rows, line, "\n")
    for (i = 1; i < count; i++) {
        split(line[i], field, "\t")
        if (format == "man")
            print ".TP\n.B " roff(field[1]) "\n" roff(field[2])
        else
            print "| `" cell(field[1]) "` | " cell(field[2]) " |"
    }
}

function is_shared(rows,    line) {
    return users[rows] > 1 && split(rows, line, "\n") > 4
}

function print_command(c,    g, own, shared) {
    heading(3, name[c])
    synopsis(usage[c])
    sub(/\.?$/, ".", summary[c])
    paragraph(summary[c])
    for (g = 1; g <= groups[c]; g++)
        if (is_shared(options[c, g]))
            shared = shared (shared ? ", " : "") title[c, g]
        else
            own = own options[c, g]
    if (own)
        table("option", own)
    paragraph("Shared options: " shared ".")
}

function print_shared_groups(    c, g) {
    for (c = 1; c <= commands; c++)
        for (g = 1; g <= groups[c]; g++)
            if (is_shared(options[c, g]) && !printed[options[c, g]]++) {
                heading(3, title[c, g])
                table("option", options[c, g])
            }
}

BEGIN {
    HELP_COLUMN = 28 # as in options.c
    commands = 0
}

/^Usage: parnmf [a-z]/ { name[++commands] = $3 }
/^Usage: / { usage[commands] = substr($0, 8); next }
/^[A-Z].*:$/ { title[commands, ++groups[commands]] = substr($0, 1, length - 1); next }
/^[^ ]/ && !groups[commands] {
    summary[commands] = summary[commands] (summary[commands] ? " " : "") $0
}

# An option, its meaning, or both.
/^ / {
    has_meaning = substr($0, HELP_COLUMN, 1) == " " && length($0) > HELP_COLUMN
    term = has_meaning ? substr($0, 1, HELP_COLUMN) : $0
    gsub(/^ +| +$/, "", term)
    g = groups[commands]
    options[commands, g] = options[commands, g] term
    if (has_meaning)
        options[commands, g] = options[commands, g] "\t" substr($0, HELP_COLUMN + 1) "\n"
}

END {
    for (c = 1; c <= commands; c++)
        for (g = 1; g <= groups[c]; g++)
            users[options[c, g]]++
    if (format == "man") {
        print ".TH PARNMF 1 \"\" \"" version "\"\n.SH NAME"
        print "parnmf \\- non-negative matrix factorization of large sparse matrices"
        heading(2, "Description")
    } else {
        print "# Commands\n\n<!-- Made from --help by src/cli/manual/manual.sh. Do not edit. -->"
    }
    synopsis(usage[0])
    paragraph(summary[0])
    paragraph("Results go to standard output, and progress and messages to standard error. " \
              "An output appears whole or not at all.")
    table("exit status", "0\tdone\n1\tfailed\n2\twrong usage\n" \
          "75\tstopped at a checkpoint: run the same command again\n")
    heading(2, "Each command")
    for (c = 1; c <= commands; c++)
        print_command(c)
    heading(2, "Shared options")
    print_shared_groups()
}
