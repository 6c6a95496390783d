/* Each command is a file in commands/ and a row of the table in main.c. */
#pragma once

#include "cli/options.h"

extern const command fit_command, transform_command, topics_command, sweep_command,
    consensus_command, report_command, export_command, convert_command, info_command, plan_command,
    generate_command;
