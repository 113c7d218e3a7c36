"""The IR: a Program, and the tools that check, print, edit and store one."""
