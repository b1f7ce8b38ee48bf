/* Binary search in a VEC that is sorted by one of its items' fields. */
#pragma once

#include "base/vec.h"

/* The last item whose `field` is at most `key`, or NULL. */
#define vec_last_at_or_before(vec, field, key)                      \
	({                                                          \
		size_t low_ = 0, high_ = (vec)->count;              \
		while (low_ < high_) {                              \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			if ((vec)->items[middle_].field <= (key))   \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_ ? &(vec)->items[low_ - 1] : NULL;              \
	})
