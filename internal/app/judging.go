package app

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"spillway/internal/config"
	"spillway/internal/deadletter/ledger"
	"spillway/internal/judge"
	"spillway/internal/table"
	"spillway/internal/transform"
)

// flow gathers the settings for a topic's records. It has no catalog, which newJudge adds.
func (a *App) flow(topic string) judge.Flow {
	cfg := a.Config
	flow := judge.Flow{
		Encoding: a.encoding, Key: a.keyEncoding, Changes: a.changeSettings(), Tombstones: judge.Tombstones(cfg.Format.Tombstones),
		MaxMessage: int(cfg.Limits.MessageSize), MaxDepth: cfg.Limits.Depth,
		Transforms: a.transforms, MaxTables: cfg.Limits.Tables, Reserved: a.reservedTables(), Routing: a.fingerprint(topic), Reading: a.reading(),
		NewFields: table.NewFields(cfg.Destination.NewFields), InferNumbers: table.InferNumbers(cfg.Destination.InferNumbers),
		ServerValidation: cfg.Destination.Validation == "server", MaxColumns: cfg.Limits.Columns,
		InferTimes: cfg.Destination.InferTimes, ColumnNames: table.ColumnNames(cfg.Destination.ColumnNames), Named: a.namedRules,
	}
	if fields := cfg.Destination.MetadataFields; fields != nil {
		flow.Omitted = table.Omitted{Key: !slices.Contains(fields, "key"), Headers: !slices.Contains(fields, "headers")}
	}
	if cfg.Destination.TableFrom == "" {
		flow.Table = cfg.Destination.TableFor(topic)
	}
	return flow
}

// fingerprint leaves out addresses and paths, which may change while the tables stay the same.
func (a *App) fingerprint(topic string) string {
	cfg := a.Config
	parts := []string{cfg.Destination.TableFor(topic)}
	if cfg.Destination.TableFrom != "" {
		parts = []string{cfg.Destination.TableFrom, cfg.Format.Type}
		for _, step := range documentSteps(cfg) {
			parts = append(parts, string(step.Kind), step.Program, step.Separator)
			for _, field := range step.Fields {
				parts = append(parts, field.Name, field.Value)
			}
		}
	}
	if s := cfg.Destination.Snowflake; s != nil {
		parts = append(parts, s.Database, s.Schema)
	}
	if pipe := cfg.Destination.Pipe; pipe != "" {
		parts = append(parts, pipe)
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:6])
}

// hashFormat covers what decides how a record is decoded, and so where table_from sends it.
// A file that cannot be read is left out: opening the format reports that.
func hashFormat(cfg *config.Config) string {
	if cfg.Destination.TableFrom == "" {
		return ""
	}
	f, hash := &cfg.Format, sha256.New()
	_, _ = fmt.Fprintln(hash, f.Framed(), f.Lenient, f.Tombstones, f.Message)
	// Later settings count only if they are used, so that stored hashes stay valid.
	if f.Key != config.FormatText && f.Key != "" {
		_, _ = fmt.Fprintln(hash, "key", f.Key)
	}
	if r := f.Registry; r != nil && (r.ApicurioID == config.ApicurioGlobalID || r.ApicurioID == config.ApicurioContentID) {
		_, _ = fmt.Fprintln(hash, "apicurio_id", r.ApicurioID)
	}
	for _, root := range append([]string{f.SchemaFile}, f.ImportPaths...) {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			if path == root || filepath.Ext(path) == ".proto" {
				text, _ := os.ReadFile(path)
				_, _ = hash.Write(text)
			}
			return nil
		})
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
}

// openJudging compiles what the judges share.
func (a *App) openJudging() (err error) {
	cfg := a.Config
	a.namedRules = namedRules(cfg)
	if len(documentSteps(cfg)) > 0 || cfg.Destination.TableFrom != "" {
		if a.transforms, err = transform.New(cfg.Transforms, cfg.Destination.TableFrom); err != nil {
			return err
		}
	}
	a.encoding, a.keyEncoding, err = a.openFormats()
	return err
}

// documentSteps leaves out round, which changes no document and so picks no table.
func documentSteps(cfg *config.Config) []transform.Step {
	return slices.DeleteFunc(slices.Clone(cfg.Transforms), func(s transform.Step) bool { return s.Kind == transform.Round })
}

func namedRules(cfg *config.Config) *table.NamedRules {
	rules := &table.NamedRules{Round: map[string]bool{}, Epochs: cfg.Destination.Epochs}
	for _, step := range cfg.Transforms {
		if step.Kind != transform.Round {
			continue
		}
		for _, field := range step.Fields {
			rules.Round[strings.ToUpper(field.Name)] = true
		}
	}
	return rules
}

// reservedTables are those of the table route.
func (a *App) reservedTables() map[string]bool {
	route := a.Config.DeadLetters.Table
	if route == nil {
		return nil
	}
	return map[string]bool{strings.ToUpper(route.Name): true, strings.ToUpper(ledger.TableName(route.Name)): true}
}

// newJudge returns the judge that every operation uses. A read-only one only
// pretends to create tables and columns.
func (a *App) newJudge(store table.Store, access Access) (*judge.Judge, *table.Catalog) {
	return a.newJudgeFor(a.flow, store, access)
}

func (a *App) newJudgeFor(flowOf func(topic string) judge.Flow, store table.Store, access Access) (*judge.Judge, *table.Catalog) {
	catalog := table.NewCatalog(store, a.catalogOptions(access))
	return judgeWith(flowOf, catalog), catalog
}

func (a *App) catalogOptions(access Access) table.CatalogOptions {
	cfg := a.Config
	options := table.CatalogOptions{
		Declared: cfg.Destination.Columns, Metadata: table.MetadataStyle(cfg.Destination.Metadata), Content: cfg.Destination.ContentColumn,
		ReadOnly: access == ReadOnly, FixedTypes: !a.retypesItself(), Logger: a.Logger,
	}
	if access == ReadWrite {
		options.Attend = a.attend
	}
	if access == ReadWrite && a.retypesItself() {
		options.Retyper = a.retyper
	}
	return options
}

func judgeWith(flowOf func(topic string) judge.Flow, catalog *table.Catalog) *judge.Judge {
	return judge.New(func(topic string) judge.Flow {
		flow := flowOf(topic)
		flow.Catalog = catalog
		return flow
	})
}
