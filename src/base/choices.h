/* The names that users and files know the public enums by. Each list ends with NULL. */
#pragma once

extern const char *const loss_names[];
extern const char *const solver_names[];
extern const char *const missing_names[];
extern const char *const init_names[];
extern const char *const precision_names[];
extern const char *const stop_reason_names[];

/* The place of a name in such a list; -1 if it is NULL or not there. */
int choice_named(const char *name, const char *const *names);
