/* What report and diff share: the keys that rows are grouped by, and which rows are shown. */
#pragma once

#include "cli/command.h"
#include "report/report.h"

flag_setter flag_keys;    /* struct keys */
flag_setter flag_percent; /* double */

/* The rows that a terminal gets of each table, unless more are asked for. */
#define ROWS_ON_TERMINAL 25
