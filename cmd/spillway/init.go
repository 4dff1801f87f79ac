package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"spillway/internal/setup"
)

func (c *cli) initCommand() *cobra.Command {
	var a setup.Answers
	var leave consent
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a configuration, and the SQL for its role and grants",
		Long: "Writes the -c file, and for Snowflake a .sql file beside it. On a terminal it asks for what\n" +
			"the flags leave out. A required value that stays unknown becomes a ${VARIABLE}.",
		Example: "  spillway init\n  spillway init --brokers localhost:9092 --topics orders --sqlite orders.db\n" +
			`  spillway init --changes --name shop --topic-pattern 'shop\.public\.(.*)'`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if !leave.yes && term.IsTerminal(int(os.Stdin.Fd())) {
				if err := interview(command.Context(), &a); err != nil {
					return err
				}
			}
			return c.initialise(a, leave)
		},
	}
	flags := command.Flags()
	flags.StringVar(&a.Name, "name", "", "the pipeline's name (default: the first topic)")
	flags.StringVar(&a.Brokers, "brokers", "", "Kafka's bootstrap servers, with commas")
	flags.StringVar(&a.Topics, "topics", "", "the topics to read, with commas")
	flags.StringVar(&a.TopicPattern, "topic-pattern", "", "read the topics that match this `regexp`; its last group names their tables")
	flags.BoolVar(&a.Changes, "changes", false, "the records are Debezium's change events: keep a view of each table's current state")
	flags.StringVar(&a.Lag, "lag", "", "like --changes, but keep a dynamic table that is at most this `duration` behind")
	flags.BoolVar(&a.TLS, "tls", false, "connect to Kafka with TLS")
	flags.StringVar(&a.SASL, "sasl", "", "plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam")
	flags.StringVar(&a.SASLUsername, "sasl-username", "", "the Kafka user; the password becomes a variable")
	flags.StringVar(&a.Format, "format", "", "json, avro or protobuf (default json)")
	flags.StringVar(&a.Registry, "registry", "", "the schema registry's address")
	flags.StringVar(&a.Account, "account", "", "the Snowflake account, such as myorg-myaccount")
	flags.StringVar(&a.User, "user", "", "the Snowflake user")
	flags.StringVar(&a.Role, "role", "", "the Snowflake role (default "+setup.DefaultRole+")")
	flags.StringVar(&a.PrivateKeyFile, "private-key-file", "", "the user's private key, in PEM")
	flags.StringVar(&a.Database, "database", "", "the database to load into")
	flags.StringVar(&a.Schema, "schema", "", "the schema to load into")
	flags.StringVar(&a.Warehouse, "warehouse", "", "the warehouse that reads dead letters")
	flags.StringVar(&a.Table, "table", "", "the table (default: named after each topic)")
	flags.StringVar(&a.SQLite, "sqlite", "", "load into this SQLite `file` instead of Snowflake")
	flags.StringVar(&a.DeadLetterTopic, "dead-letter-topic", "", "keep dead letters in this topic instead of a table")
	flags.BoolVarP(&leave.yes, "yes", "y", false, "ask nothing, and overwrite")
	for _, name := range []string{"account", "user", "role", "private-key-file", "database", "schema", "warehouse", "lag"} {
		command.MarkFlagsMutuallyExclusive("sqlite", name)
	}
	command.MarkFlagsMutuallyExclusive("topics", "topic-pattern")
	return command
}

func (c *cli) initialise(a setup.Answers, leave consent) error {
	for _, path := range []*string{&a.PrivateKeyFile, &a.SQLite} {
		// The user means the working directory, but paths in the file start at the file.
		if *path != "" && !strings.HasPrefix(*path, "~") && filepath.Dir(c.configPath) != "." {
			if absolute, err := filepath.Abs(*path); err == nil {
				*path = absolute
			}
		}
	}
	result, err := setup.Init(a)
	if err != nil {
		return usageError{err}
	}
	files := []newFile{{c.configPath, result.Config}}
	var steps []string
	if result.SQL != "" {
		sqlPath := strings.TrimSuffix(strings.TrimSuffix(c.configPath, ".yaml"), ".yml") + ".sql"
		files = append(files, newFile{sqlPath, result.SQL})
		steps = append(steps, "Fill in "+sqlPath+", and have a Snowflake administrator run it.")
	}
	if err := writeFiles(leave, files...); err != nil {
		return err
	}
	c.explain(result, "Notes", "Next", append(steps, "Run `spillway check` to test the whole path.", "Run `spillway run`."))
	return nil
}

// interview asks for what the flags left out.
func interview(ctx context.Context, a *setup.Answers) error {
	input := bufio.NewReader(stdin)
	ask := func(answer *string, question string) {
		if *answer != "" || ctx.Err() != nil {
			return
		}
		fmt.Fprint(os.Stderr, question, ": ")
		line, err := input.ReadString('\n') // the end of input leaves the answer open
		*answer = strings.TrimSpace(line)
		if errors.Is(err, errInterrupted) {
			fmt.Fprintln(os.Stderr)
		}
	}
	ask(&a.Brokers, "Kafka brokers, such as localhost:9092 (Enter leaves any answer for later)")
	if a.TopicPattern == "" {
		ask(&a.Topics, "Topics, with commas")
	} else {
		ask(&a.Name, "The pipeline's name")
	}
	if a.SQLite == "" {
		ask(&a.Account, "Snowflake account, such as myorg-myaccount")
		ask(&a.User, "Snowflake user")
		ask(&a.PrivateKeyFile, "The user's private key file")
		ask(&a.Database, "Database")
		ask(&a.Schema, "Schema")
		ask(&a.Warehouse, "Warehouse, to read dead letters")
	}
	if ctx.Err() != nil {
		return errors.New("nothing was changed")
	}
	return nil
}
