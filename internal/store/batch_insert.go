package store

import (
	"fmt"
	"strings"
)

// insertion adds many rows to a table in each database's quickest way: SQLite runs
// a prepared statement for each row, and PostgreSQL gets one statement with an array for each column.
type insertion struct{ sqlite, postgres string }

// newInsertion takes each column after tenant_id as its name and its type in PostgreSQL.
func newInsertion(table, conflict string, columns ...string) insertion {
	var names, arrays []string
	for i, column := range append([]string{"tenant_id int8"}, columns...) {
		name, kind, _ := strings.Cut(column, " ")
		names = append(names, name)
		arrays = append(arrays, fmt.Sprintf("$%d::%s[]", i+1, kind))
	}
	into := fmt.Sprintf("INSERT INTO %s (%s) ", table, strings.Join(names, ", "))
	return insertion{
		sqlite:   into + "VALUES (?" + strings.Repeat(", ?", len(columns)) + ") " + conflict,
		postgres: into + "SELECT * FROM unnest(" + strings.Join(arrays, ", ") + ") " + conflict,
	}
}

// inserter is an insertion under way.
type inserter struct {
	insertion
	w       *Batch
	args    []any
	shared  int
	columns [][]any
	err     error
}

// inserter takes the arguments that come before the columns, if the statement has any.
func (w *Batch) inserter(into insertion, shared ...any) *inserter {
	return &inserter{insertion: into, w: w, args: shared, shared: len(shared)}
}

func (in *inserter) add(values ...any) {
	if in.w.postgres {
		if in.columns == nil {
			in.columns = make([][]any, len(values))
		}
		for i, value := range values {
			in.columns[i] = append(in.columns[i], value)
		}
	} else if in.err == nil {
		in.args = append(in.args[:in.shared], values...)
		in.err = in.w.exec(in.sqlite, in.args...)
	}
}

func (in *inserter) finish() error {
	if in.columns == nil {
		return in.err
	}
	for _, column := range in.columns {
		in.args = append(in.args, column)
	}
	return in.w.exec(in.postgres, in.args...)
}
