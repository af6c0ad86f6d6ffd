#pragma once

// Boxes along the columns fit correlated columns badly. A tree may instead split and bound its points after a rotation
// onto their principal axes, about their mean. The leaves keep the points unrotated, so keys do not change.
//
// A rotated point has the tree's `box_cols` coordinates. If those are fewer than the columns, the last stands for all
// the remaining axes, as the length along them. Rotating therefore never lengthens a gap, except by rounding.

#include "core/arithmetic.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

constexpr Index most_rotated_cols = 64;

// A rotation is stored as [1 + col][axis]: the centre, then each column's part in each axis. Zeros pad the rows.
constexpr Index rotation_pitch(Index cols) { return round_up(cols, 16); }

// Whether the axes are as near to orthonormal as RotationSlack needs, and the centre is at most `largest`.
bool is_valid_rotation(const Matrix& rotation, double largest);

// Rotating rounds, so a box's bound b becomes the greatest of 0 and two lines, b * shrink - margin * |query|^2 - floor.
//
// With d columns and unit roundoff u, a rotated point is off by at most e = (d + 2) (sqrt(d) + 1) u of its length. Let
// c be float32's e. The axes and the sums of squares stretch a gap by under c, so for any key K in the box, sqrt(b) is
// at most (1 + 2 c) sqrt(K) + 2 e |query|. Squaring that with (x + y)^2 <= (1 + t) x^2 + (1 + 1 / t) y^2 gives a line
// for any t, here with room for its own rounding. The floors cover underflow, flushed or not.
struct RotationSlack {
  struct Line {
    double shrink, margin, floor;
  };

  RotationSlack(Index cols, Dtype dtype);

  Line near;  // t = 2^-8, for a query among the rows.
  Line far;   // t = 2 c, for a query far outside the rows, as with -999 for a missing value.
};

}  // namespace tandem
