// What the twins export. They are built as programs and as libraries, and differ only in the name
// of one function: red_work or tan_work.
#pragma once

extern "C" {
// Lies right before that function, and is never called.
void twin_neighbour();
// Has that function make the page faults.
void twin_entry(long pages);
}
