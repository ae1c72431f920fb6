package store

import (
	"fmt"

	"github.com/pressly/goose/v3"
	"gorm.io/gorm"
)

// table is what the database says of one of its tables. Work that must cover every table asks
// the schema, so that a new one cannot be forgotten.
type table struct {
	name    string
	columns []column
}

type column struct {
	Table, Name, Type string
	InKey             bool // part of the primary key
}

const (
	sqliteColumns = `SELECT t.name AS "table", c.name, lower(c.type) AS type, c.pk > 0 AS in_key
		FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT IN (?, 'sqlite_sequence') AND t.name NOT LIKE 'sqlite_stat%'
		ORDER BY t.rowid, c.cid`
	postgresColumns = `SELECT t.relname AS "table", c.attname AS name, format_type(c.atttypid, NULL) AS type,
			EXISTS (SELECT FROM pg_index i WHERE i.indrelid = t.oid AND i.indisprimary AND c.attnum = ANY (i.indkey)) AS in_key
		FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace JOIN pg_attribute c ON c.attrelid = t.oid
		WHERE n.nspname = current_schema() AND t.relkind = 'r' AND t.relname <> ? AND c.attnum > 0 AND NOT c.attisdropped
		ORDER BY t.oid, c.attnum`
)

// readSchema lists the tables in the order of their creation, which puts each after those it refers to.
func readSchema(db *gorm.DB) ([]table, error) {
	query := sqliteColumns
	if isPostgres(db) {
		query = postgresColumns
	}
	var columns []column
	if err := db.Raw(query, goose.DefaultTablename).Scan(&columns).Error; err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	var tables []table
	for i, c := range columns {
		if i == 0 || c.Table != columns[i-1].Table {
			tables = append(tables, table{name: c.Table})
		}
		last := &tables[len(tables)-1]
		last.columns = append(last.columns, c)
	}
	return tables, nil
}

// names returns the names of the columns that match.
func (t table) names(match func(column) bool) (names []string) {
	for _, c := range t.columns {
		if match(c) {
			names = append(names, c.Name)
		}
	}
	return names
}
