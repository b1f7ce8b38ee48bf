/* Binary search in a VEC that is sorted by one of its items' fields. */
#pragma once

#include "base/vec.h"

/* How many items have a `field` that is at most `key`. */
#define vec_count_at_or_before(vec, field, key)                     \
	({                                                          \
		size_t low_ = 0, high_ = (vec)->count;              \
		while (low_ < high_) {                              \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			if ((vec)->items[middle_].field <= (key))   \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_;                                               \
	})

/* The last of them, or NULL. */
#define vec_last_at_or_before(vec, field, key)                           \
	({                                                               \
		size_t count_ = vec_count_at_or_before(vec, field, key); \
		count_ ? &(vec)->items[count_ - 1] : NULL;               \
	})
