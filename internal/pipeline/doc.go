// Package pipeline runs a lane for each partition that the consumer group assigns.
//
// A lane is one goroutine. It runs sessions: each begins with a recovery, which asks Kafka
// and the destination where the partition stands, and ends at the first thing that goes wrong.
//
// This is the way of one batch through a session, with the file that has each step:
//
//	fetched    The fetcher puts records in the inbox, within the memory budget.    inbox.go
//	   │
//	judged     After 3 MiB or 200 ms, the lane borrows a workbench. Each record    batch.go
//	   │       becomes compressed rows, a dead letter or a skip. The checkpoint
//	   │       notes how far the log was read, before anything is written.
//	   │
//	kept       Its letters go to the route or the parking lot. A token that        rounds.go
//	   │       passed a lost letter would hide the loss, so rows wait for them     owed.go
//	   │       or, where that takes seconds, for a checkpoint that lists them.
//	   │
//	appended   Its rows go to the partition's channel in each table, with the      channel.go
//	   │       offset of the last record as the token.
//	   │
//	confirmed  Polls show the token committed. If the destination refused rows,    confirm.go
//	   │       their records are fetched again and become letters.                 trace.go
//	   │       A trickle of refusals is gathered for one query, while rows go on.  gather.go
//	   │
//	settled    The checkpoint moves past the batch. It is committed to the group   session.go
//	           within a second.
//
// Many batches are under way at once, and they are appended and settled in order. There are three other ways out:
//
//   - An error ends the session and drops its batches. The lane waits, as a hold if the
//     error lasts (hold.go), and the next session reads them again (recover.go).
//   - A record breaks the channel, or is too large. The next sessions send fewer and
//     fewer at once, until it fails alone and becomes a letter.
//   - The lane is asked to stop, or the breaker trips. It reads no more, and settles what it has.
package pipeline
