// Package faults holds only tests: real daemons and a real server, on disks that fill up or fail, behind a
// network that goes silent, and under more attaches than a year would bring.
package faults
