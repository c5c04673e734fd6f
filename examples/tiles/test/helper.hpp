#pragma once

// Ends the program if the two differ.
void expect(const char* what, double actual, double expected);
