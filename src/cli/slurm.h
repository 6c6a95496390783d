/* What Slurm says of the job that this process is in. */
#pragma once

/* When the job will be ended, in seconds since 1970, or 0 if that is unknown. It may ask Slurm's
 * controller, so call it rarely and from one rank. */
long long slurm_end_time(void);
