#include "solver/loss.h"

#include <math.h>
#include <stdlib.h>

extern const loss_operations frobenius_loss, kl_loss;

static const loss_operations *const losses[] = {
    [PARNMF_FROBENIUS] = &frobenius_loss,
    [PARNMF_KL] = &kl_loss,
};

const loss_operations *loss_operations_for(parnmf_loss loss) {
    return losses[loss];
}

double squares_from_grams(const double *w_gram, const double *h_gram, int k, int h_stride) {
    double squares = 0;
    for (int64_t i = 0; i < k; i++)
        for (int64_t j = 0; j <= i; j++)
            squares += (i == j ? 1 : 2) * w_gram[i * k + j] * h_gram[i * h_stride + j];
    return squares;
}

void keep_known_cells(model_sums *sums, parnmf_missing missing) {
    if (missing == PARNMF_MISSING_ABSENT)
        sums->y_sum = sums->y_squares = 0;
    sums->y_sum += sums->entries.y_sum;
    sums->y_squares += sums->entries.y_squares;
}

double squared_error(const model_sums *sums) {
    return fmax(sums->x_squares - 2 * sums->entries.cross + sums->y_squares, 0);
}

double times_power(double value, double unit, int power) {
    for (int i = 0; i < abs(power); i++)
        value = power > 0 ? value * unit : value / unit;
    return value;
}
