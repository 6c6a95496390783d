#include "workflow/results/grouping.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/keys.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <utf8proc.h>

/* Dates or fractions are pooled if there are more than this many, and into this many at most. */
enum { MOST_POOLS = 120, NUMBER_POOLS = 30, SECONDS_PER_DAY = 86400 };

static bool read_number(const char *value, double *number) {
    char *end = NULL;
    *number = strtod(value, &end);
    return !*end && fabs(*number) < 1e150 && !strpbrk(value, "xX");
}

/* A date with a year of four digits, and any time after it. Counts days from 1970. */
static bool read_date(const char *value, date_order order, double *day) {
    const char *const forms[] = {"%Y-%m-%d",
                                 "%Y/%m/%d",
                                 "%Y-%m",
                                 "%Y/%m",
                                 "%d.%m.%Y",
                                 "%d %b %Y",
                                 "%d-%b-%Y",
                                 "%b %d, %Y",
                                 "%b %Y",
                                 order == DAY_FIRST ? "%d/%m/%Y" : "%m/%d/%Y",
                                 order == DAY_FIRST ? "%d-%m-%Y" : "%m-%d-%Y"};
    for (int f = 0; f < LENGTH_OF(forms); f++) {
        struct tm date = {.tm_mday = 1};
        const char *rest = strptime(value, forms[f], &date);
        if (rest && (!*rest || *rest == 'T' || *rest == ' ') && date.tm_year + 1900 >= 1000) {
            *day = (double)timegm(&date) / SECONDS_PER_DAY;
            return true;
        }
    }
    return false;
}

static bool all_dates(const grouping *g) {
    return g->dates_if[DAY_FIRST] || g->dates_if[MONTH_FIRST];
}

static date_order order_of(const grouping *g) {
    return g->dates_if[DAY_FIRST] ? DAY_FIRST : MONTH_FIRST;
}

static bool read_value(const grouping *g, const char *value, double *number_or_day) {
    return g->all_numbers ? read_number(value, number_or_day)
                          : all_dates(g) && read_date(value, order_of(g), number_or_day);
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
                      .days = {{HUGE_VAL, -HUGE_VAL}, {HUGE_VAL, -HUGE_VAL}},
                      .all_numbers = true,
                      .all_whole = true,
                      .dates_if = {true, true},
                      .orders_agree = true};
}

void grouping_free(grouping *g) {
    name_table_free(&g->values);
    name_table_free(&g->names);
    release(&g->places);
}

static void widen(extent *e, double value) {
    *e = (extent){fmin(e->low, value), fmax(e->high, value)};
}

bool grouping_see(grouping *g, const char *value, parnmf_error *error) {
    if (!*value || name_table_find(&g->values, value, strlen(value)) >= 0)
        return true;
    double number = 0, day[DATE_ORDERS] = {0};
    if (!is_missing(value)) {
        g->all_numbers = g->all_numbers && read_number(value, &number);
        g->all_whole = g->all_numbers && g->all_whole && number == floor(number);
        widen(&g->numbers, number);
        for (date_order order = DAY_FIRST; order < DATE_ORDERS; order++) {
            g->dates_if[order] = g->dates_if[order] && read_date(value, order, &day[order]);
            widen(&g->days[order], day[order]);
        }
        g->orders_agree = g->orders_agree && day[DAY_FIRST] == day[MONTH_FIRST];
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
    extent all = pool == POOL_NUMBERS ? g->numbers : g->days[order_of(g)];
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
    return g->all_numbers || all_dates(g) ? !is_missing(value) : *value != '\0';
}

/* Numbers and dates ascend. Names go by their letters, but "run 9" comes before "run 10". */
static int compare_values(const void *left, const void *right, void *context) {
    const grouping *g = context;
    const char *a = names_get(&g->values.names, *(const int64_t *)left);
    const char *b = names_get(&g->values.names, *(const int64_t *)right);
    double x = 0, y = 0;
    if (read_value(g, a, &x) && read_value(g, b, &y))
        return x != y ? (x > y) - (x < y) : strcmp(a, b);
    return strverscmp(a, b);
}

static bool order_values(grouping *g, parnmf_error *error) {
    const name_list *values = &g->values.names;
    SCOPED int64_t *order = allocate(values->count, sizeof *order, error);
    g->places = allocate(values->count, sizeof *g->places, error);
    if (failed(error))
        return false;
    int64_t count = 0;
    for (int64_t v = 0; v < values->count; v++)
        if (is_grouped(g, names_get(values, v)))
            order[count++] = v;
    qsort_r(order, (size_t)count, sizeof *order, compare_values, g);
    for (int64_t i = 0; i < count; i++) { /* both ways to write an accent make one group */
        const char *value = names_get(values, order[i]);
        SCOPED char *composed = (char *)utf8proc_NFC((const utf8proc_uint8_t *)value);
        const char *name = composed ? composed : value;
        g->places[order[i]] = name_table_add(&g->names, name, strlen(name), error);
    }
    g->count = g->names.names.count;
    return !failed(error);
}

static void share_extent(MPI_Comm comm, extent *e) {
    all_reduce(comm, &e->low, 1, MPI_DOUBLE, MPI_MIN);
    all_reduce(comm, &e->high, 1, MPI_DOUBLE, MPI_MAX);
}

static void share_findings(MPI_Comm comm, grouping *g) {
    share_extent(comm, &g->numbers);
    g->all_numbers = all_reduce_int64(comm, g->all_numbers, MPI_MIN);
    g->all_whole = all_reduce_int64(comm, g->all_whole, MPI_MIN);
    g->orders_agree = all_reduce_int64(comm, g->orders_agree, MPI_MIN);
    for (date_order order = DAY_FIRST; order < DATE_ORDERS; order++) {
        share_extent(comm, &g->days[order]);
        g->dates_if[order] = all_reduce_int64(comm, g->dates_if[order], MPI_MIN);
    }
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
    else if (g->dates_if[DAY_FIRST] && g->dates_if[MONTH_FIRST] && !g->orders_agree)
        record_failure(error, PARNMF_BAD_INPUT,
                       "the dates in the field '%s' could have the day or the month first; write "
                       "them as 2021-03-14",
                       g->field);
    else if (all_dates(g) && distinct > MOST_POOLS)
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
    read_value(g, value, &number);
    return pool_of(g, number) - g->first;
}

static bool are_years(const grouping *g) {
    return g->all_whole && g->numbers.low >= 1000 && g->numbers.high < 2200;
}

const char *grouping_kind(const grouping *g) {
    return all_dates(g) || are_years(g) ? "time" : g->pool ? "number" : "category";
}

static double in_years(double day) {
    return 1970 + day / 365.2425;
}

static double position_of_value(const grouping *g, const char *value) {
    double number = 0;
    read_value(g, value, &number);
    return are_years(g) ? number : all_dates(g) ? in_years(number) : (double)NAN;
}

const char *grouping_label(const grouping *g, int64_t group, group_label *label) {
    int64_t pool = g->first + group;
    double at = (double)pool;
    char *name = label->pooled_name;
    switch (g->pool) {
    case POOL_NONE:
        label->position = position_of_value(g, names_get(&g->names.names, group));
        return names_get(&g->names.names, group);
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
