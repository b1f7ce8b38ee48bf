// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* wb_alpha among more symbols than the recorder's ring holds, as a graphics driver has. */
asm(".pushsection .text.filler, \"ax\"\n"
    ".macro filler\n"
    "a_function_whose_name_is_as_long_as_those_of_a_display_engine_\\@: int3\n"
    ".endm\n"
    ".rept 60000\n"
    "filler\n"
    ".endr\n"
    ".popsection");

#include "wb_alpha.c"
