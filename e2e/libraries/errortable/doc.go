// Package errortable checks what Seawall makes of the errors of real libraries.
package errortable
