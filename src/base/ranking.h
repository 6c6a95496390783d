#pragma once

/* Fills `order` with the places of `count` weights, heaviest first. Ties go to the earlier. */
void order_by_weight(int count, const double *weights, int *order);
