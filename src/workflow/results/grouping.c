#include "workflow/results/grouping.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/keys.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* Dates or fractions are pooled if there are more than this many, and into this many at most. */
enum { MOST_POOLS = 120, NUMBER_POOLS = 30, SECONDS_PER_DAY = 86400 };

static bool read_number(const char *value, double *number) {
    char *end = NULL;
    *number = strtod(value, &end);
    return !*end && fabs(*number) < 1e150 && !strpbrk(value, "xX");
}

/* As 2021-03, 2021-03-14 or 2021/03/14, with any time after it. Counts days from 1970. */
static bool read_date(const char *value, double *day) {
    if (strspn(value, "0123456789") != 4)
        return false;
    struct tm date = {.tm_mday = 1};
    const char *rest = strptime(value, value[4] == '/' ? "%Y/%m" : "%Y-%m", &date);
    if (rest && *rest == value[4])
        rest = strptime(rest + 1, "%d", &date);
    *day = (double)timegm(&date) / SECONDS_PER_DAY;
    return rest && (!*rest || *rest == 'T' || *rest == ' ');
}

static struct tm date_of(double day) {
    struct tm date = {0};
    gmtime_r(&(time_t){(time_t)day * SECONDS_PER_DAY}, &date);
    return date;
}

/* What R and pandas write where a value is missing. */
static bool is_missing(const char *value) {
    return !*value || strcmp(value, "NA") == 0 || strcmp(value, "NaN") == 0;
}

grouping grouping_create(const char *field) {
    return (grouping){.field = field,
                      .numbers = {HUGE_VAL, -HUGE_VAL},
                      .days = {HUGE_VAL, -HUGE_VAL},
                      .all_numbers = true,
                      .all_whole = true,
                      .all_dates = true};
}

void grouping_free(grouping *g) {
    name_table_free(&g->values);
    names_free(&g->names);
    release(&g->places);
}

static void widen(extent *e, double value) {
    *e = (extent){fmin(e->low, value), fmax(e->high, value)};
}

bool grouping_see(grouping *g, const char *value, parnmf_error *error) {
    if (!*value || name_table_find(&g->values, value, strlen(value)) >= 0)
        return true;
    double number = 0, day = 0;
    if (!is_missing(value)) {
        g->all_numbers = g->all_numbers && read_number(value, &number);
        g->all_whole = g->all_numbers && g->all_whole && number == floor(number);
        g->all_dates = g->all_dates && read_date(value, &day);
        widen(&g->numbers, number);
        widen(&g->days, day);
    }
    return g->values.names.count > MOST_GROUPS ||
           name_table_add(&g->values, value, strlen(value), error) >= 0;
}

static int64_t pool_of(const grouping *g, double number_or_day) {
    if (g->pool == POOL_NUMBERS) /* 0.3 / 0.1 is just under 3 */
        return (int64_t)floor(number_or_day / g->width + 1e-9);
    struct tm date = date_of(number_or_day);
    int64_t year = date.tm_year + 1900;
    return g->pool == POOL_DAYS    ? (int64_t)number_or_day
           : g->pool == POOL_YEARS ? year
                                   : 12 * year + date.tm_mon;
}

static void use_pools(grouping *g, pooling pool) {
    extent all = pool == POOL_NUMBERS ? g->numbers : g->days;
    g->pool = pool;
    g->first = pool_of(g, all.low);
    g->count = pool_of(g, all.high) - g->first + 1;
}

static void pool_dates(grouping *g) {
    for (pooling pool = POOL_DAYS; pool <= POOL_YEARS; pool++)
        if (!g->pool || g->count > MOST_POOLS)
            use_pools(g, pool);
}

/* The width is 1, 2 or 5 times a power of ten, and wide enough to show in 12 digits. */
static void pool_numbers(grouping *g) {
    double largest = fmax(fabs(g->numbers.low), fabs(g->numbers.high));
    double rough =
        fmax((g->numbers.high - g->numbers.low) / NUMBER_POOLS, 1e-10 * largest) + 1e-300;
    double power = pow(10, floor(log10(rough))), multiple = rough / power;
    g->width = power * (multiple <= 1 ? 1 : multiple <= 2 ? 2 : multiple <= 5 ? 5 : 10);
    use_pools(g, POOL_NUMBERS);
}

/* NA is a value like any other among names, where it may be Namibia. */
static bool is_grouped(const grouping *g, const char *value) {
    return g->all_numbers || g->all_dates ? !is_missing(value) : *value != '\0';
}

/* Numbers and dates ascend. Names go by their letters, but "run 9" comes before "run 10". */
static int compare_values(const void *left, const void *right, void *context) {
    const grouping *g = context;
    const char *a = names_get(&g->values.names, *(const int64_t *)left);
    const char *b = names_get(&g->values.names, *(const int64_t *)right);
    double x = 0, y = 0;
    if (g->all_numbers ? read_number(a, &x) && read_number(b, &y)
                       : g->all_dates && read_date(a, &x) && read_date(b, &y))
        return x != y ? (x > y) - (x < y) : strcmp(a, b);
    return strverscmp(a, b);
}

static bool order_values(grouping *g, parnmf_error *error) {
    const name_list *values = &g->values.names;
    SCOPED int64_t *order = allocate(values->count, sizeof *order, error);
    g->places = allocate(values->count, sizeof *g->places, error);
    if (failed(error))
        return false;
    for (int64_t v = 0; v < values->count; v++)
        if (is_grouped(g, names_get(values, v)))
            order[g->count++] = v;
    qsort_r(order, (size_t)g->count, sizeof *order, compare_values, g);
    for (int64_t group = 0; group < g->count; group++) {
        g->places[order[group]] = group;
        names_append(&g->names, names_get(values, order[group]), names_length(values, order[group]),
                     error);
    }
    return !failed(error);
}

static void share_findings(MPI_Comm comm, grouping *g) {
    double least[] = {g->numbers.low, -g->numbers.high, g->days.low, -g->days.high,
                      g->all_numbers, g->all_whole,     g->all_dates};
    all_reduce(comm, least, LENGTH_OF(least), MPI_DOUBLE, MPI_MIN);
    g->numbers = (extent){least[0], -least[1]};
    g->days = (extent){least[2], -least[3]};
    g->all_numbers = least[4] > 0;
    g->all_whole = least[5] > 0;
    g->all_dates = least[6] > 0;
}

bool grouping_settle(MPI_Comm comm, grouping *g, parnmf_error *error) {
    if (!keys_spread(comm, &g->values, error))
        return false;
    share_findings(comm, g);
    int64_t distinct = g->values.names.count;
    if (g->numbers.low > g->numbers.high)
        record_failure(
            error, PARNMF_BAD_INPUT,
            "no row of the input has a value of '%s'; `group_by` takes a field of CSV or "
            "JSON Lines, a column of AnnData's obs, or 'folder' for a folder of texts",
            g->field);
    else if (g->all_dates && distinct > MOST_POOLS)
        pool_dates(g);
    else if (g->all_numbers && distinct > (g->all_whole ? MOST_GROUPS : NUMBER_POOLS))
        pool_numbers(g);
    else if (distinct > MOST_GROUPS)
        record_failure(error, PARNMF_BAD_INPUT,
                       "the field '%s' has over %d values, which are not all numbers or dates such "
                       "as 2021-03-14; `group_by` makes at most that many groups",
                       g->field, MOST_GROUPS);
    else
        order_values(g, error);
    return agree(comm, error);
}

int64_t grouping_find(const grouping *g, const char *value) {
    if (!is_grouped(g, value))
        return -1;
    if (!g->pool)
        return g->places[name_table_find(&g->values, value, strlen(value))];
    double number = 0;
    (g->pool == POOL_NUMBERS ? read_number : read_date)(value, &number);
    return pool_of(g, number) - g->first;
}

static bool are_years(const grouping *g) {
    return g->all_whole && g->numbers.low >= 1000 && g->numbers.high < 2200;
}

const char *grouping_kind(const grouping *g) {
    return g->all_dates || are_years(g) ? "time" : g->pool ? "number" : "category";
}

static double in_years(double day) {
    return 1970 + day / 365.2425;
}

static double position_of_value(const grouping *g, const char *value) {
    double number = 0;
    if (g->all_dates && read_date(value, &number))
        return in_years(number);
    return are_years(g) && read_number(value, &number) ? number : (double)NAN;
}

const char *grouping_label(const grouping *g, int64_t group, group_label *label) {
    int64_t pool = g->first + group;
    double at = (double)pool;
    char *name = label->pooled_name;
    switch (g->pool) {
    case POOL_NONE:
        label->position = position_of_value(g, names_get(&g->names, group));
        return names_get(&g->names, group);
    case POOL_DAYS: {
        struct tm date = date_of(at);
        strftime(name, sizeof label->pooled_name, "%F", &date);
        label->position = in_years(at);
        break;
    }
    case POOL_MONTHS:
        snprintf(name, sizeof label->pooled_name, "%04d-%02d", (int)(pool / 12),
                 (int)(pool % 12) + 1);
        label->position = at / 12;
        break;
    case POOL_YEARS:
        snprintf(name, sizeof label->pooled_name, "%d", (int)pool);
        label->position = at;
        break;
    case POOL_NUMBERS:
        snprintf(name, sizeof label->pooled_name, "[%.12g, %.12g)", at * g->width,
                 (at + 1) * g->width);
        label->position = (at + 0.5) * g->width;
    }
    return name;
}
