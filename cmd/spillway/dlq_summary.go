package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"spillway/internal/app"
	"spillway/internal/deadletter"
	"spillway/internal/deadletter/ledger"
	"spillway/internal/record"
	"spillway/internal/table"
	"spillway/internal/terminal"
)

type summaryReport struct {
	Total  int64           `json:"total"`
	Groups []app.Diagnosis `json:"groups"`
	*app.Staleness
}

func (c *cli) summaryCommand() *cobra.Command {
	var q letterQuery
	command := &cobra.Command{Use: "summary", Short: "Group the dead letters by cause, with the likely remedy"}
	return c.readCommand(command, &q, func(ctx context.Context, l *app.Letters) error {
		causes, failure := l.Diagnose(ctx, q.filter)
		if failure != nil && len(causes) == 0 {
			return failure
		}
		report := summaryReport{Groups: causes}
		for _, g := range causes {
			report.Total += g.Count
		}
		l.NoteElsewhere(ctx)
		switch {
		case len(causes) == 0:
			q.noteEmpty(l)
		case !c.json:
			fmt.Printf("%s in %s.\n", plural(report.Total, "dead letter"), terminal.Escape(whereRead(ctx, l, failure)))
			for _, cause := range causes {
				printCause(cause, slices.Concat(replayArgs(cause), noColumnArgs(cause, causes), ownArgs(q.own), c.sameQueue(command, queueToName(cause, l, q.from))))
			}
		}
		report.Staleness = l.StaleKeys(ctx, q.filter)
		if report.Staleness != nil && !c.json && (len(causes) > 0 || !report.Staleness.None()) {
			fmt.Printf("\n%s\n", terminal.Escape(report.Staleness.String()))
		}
		c.noteEarlierRoutes(command, l, &q, func(flags string) string { return "run `" + invocation() + " dlq summary " + flags + "`." })
		if c.json {
			return errors.Join(incomplete(failure), printJSON(report))
		}
		return incomplete(failure)
	})
}

func whereRead(ctx context.Context, l *app.Letters, failure error) string {
	if failure != nil {
		return "the parking lot"
	}
	for _, err := range l.Parked().Items(ctx, deadletter.Filter{}, deadletter.Brief) {
		if err == nil {
			return l.Queue.String() + " and the parking lot"
		}
	}
	return l.Queue.String()
}

// queueToName names even the route for letters that a replay takes only when told to.
func queueToName(cause app.Diagnosis, l *app.Letters, from ledger.QueueName) ledger.QueueName {
	if cause.Code == deadletter.CodeForeign && from == (ledger.QueueName{}) {
		from.Topic = l.Queue.Traits().Name.Topic
	}
	return from
}

// sameQueue are the flags that make another command read the queue that this one does.
func (c *cli) sameQueue(command *cobra.Command, from ledger.QueueName) (args []string) {
	if from.Topic != "" {
		args = append(args, "--from", from.Topic)
	}
	if from.Table != "" {
		args = append(args, "--from-table", table.Quote(from.Table))
	}
	if command.Flags().Changed("config") {
		args = append(args, "-c", c.configPath)
	}
	return args
}

// noColumnArgs keep a cause with no column apart from others that have its code.
func noColumnArgs(cause app.Diagnosis, all []app.Diagnosis) []string {
	if cause.Column == "" && slices.ContainsFunc(all, func(other app.Diagnosis) bool { return other.Code == cause.Code && other.Column != "" }) {
		return []string{"--no-column"}
	}
	return nil
}

func replayArgs(cause app.Diagnosis) []string {
	args := []string{"dlq", "replay", "--code", string(cause.Code)}
	if cause.Column != "" && cause.Column != deadletter.OtherColumns {
		args = append(args, "--column", cause.Column)
	}
	if cause.Fix != "" {
		args = append(args, "--fix", cause.Fix)
	}
	return args
}

func printCause(cause app.Diagnosis, replay []string) {
	const longestValue = 160
	fmt.Printf("\n%d × %s\n", cause.Count, terminal.Escape(deadletter.CauseName(cause.Code, cause.Column)))
	printField("Seen", cause.FirstSeen.Format(time.RFC3339)+" to "+cause.LastSeen.Format(time.RFC3339))
	printField("Example", cause.Example+": "+cause.Message)
	printField("", record.Shorten(string(cause.Value), longestValue))
	printField("Remedy", cause.Remedy)
	for _, command := range cause.Commands {
		printField("Run", invocation()+strings.TrimPrefix(command, "spillway"))
	}
	for statement := range strings.SplitSeq(cause.SQL, "\n") {
		printField("", statement)
	}
	if !cause.ExpiresAt.IsZero() {
		printField("Expires", "retention deletes the oldest at "+cause.ExpiresAt.Format(time.RFC3339))
	}
	if cause.Code != deadletter.CodeDamaged {
		printField("Then", invocation()+" "+shellWords(append(replay, "--dry-run")))
	}
}

func printField(label, text string) {
	if text != "" {
		fmt.Printf("  %-9s %s\n", label, terminal.Escape(text))
	}
}

func ownArgs(hashes []string) (args []string) {
	for _, hash := range hashes {
		args = append(args, "--own", hash)
	}
	return args
}
