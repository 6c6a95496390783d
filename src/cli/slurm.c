#include "cli/slurm.h"

#include <stdio.h>
#include <stdlib.h>

static long long number_or_zero(const char *text) {
    return text ? strtoll(text, NULL, 10) : 0;
}

/* One task of an array has the array's own ID, which would name all of them: it needs ARRAY_TASK.
 */
static long long ask_controller(void) {
    const char *array = getenv("SLURM_ARRAY_JOB_ID");
    char job[48], line[128];
    if (array)
        snprintf(job, sizeof job, "%lld_%lld", number_or_zero(array),
                 number_or_zero(getenv("SLURM_ARRAY_TASK_ID")));
    else
        snprintf(job, sizeof job, "%lld", number_or_zero(getenv("SLURM_JOB_ID")));
    snprintf(line, sizeof line, "SLURM_TIME_FORMAT=%%s squeue -h -j %s -t R -o %%e 2>/dev/null",
             job);
    FILE *reply = popen(line, "re"); // NOLINT(cert-env33-c): only numbers enter the command
    if (!reply)
        return 0;
    long long seconds = number_or_zero(fgets(line, sizeof line, reply));
    pclose(reply);
    return seconds;
}

long long slurm_end_time(void) {
    const char *end = getenv("SLURM_JOB_END_TIME"); /* set since Slurm 23.02 */
    return end || !getenv("SLURM_JOB_ID") ? number_or_zero(end) : ask_controller();
}
