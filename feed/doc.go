// Package feed defines the JSON records that Seawall sends out of a process: on /seawall.stream, on
// /snapshots, and in a fleet's messages. Use it to read them in Go. docs/feeds.md describes the
// same format for other languages.
//
// In every record, a time is in Unix milliseconds, a duration is in seconds, and a limit of -1 is off.
// A field that is zero may be left out. Later releases add fields and values but change none, so a
// reader should ignore what it does not know.
//
// [Sample] makes the records of an engine. Each [Command] carries its [Condition]: how it is doing,
// why, and since when. The page, the command line and the metrics all show that one verdict.
package feed
