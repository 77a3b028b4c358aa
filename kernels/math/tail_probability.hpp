#pragma once

// Two-sided p-values. They keep their relative accuracy until they underflow.
namespace scpipe {

double normal_tails(double z);
// Of Student's t, for any positive degrees of freedom.
double student_tails(double t, double freedom);

}  // namespace scpipe
