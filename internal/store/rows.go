package store

import (
	"database/sql"
	"errors"

	"gorm.io/gorm"
)

// eachRow scans each row into values and calls fn.
func eachRow(query *gorm.DB, fn func() error, values ...any) error {
	rows, err := query.Rows()
	if err != nil {
		return err
	}
	return scanRows(rows, fn, values...)
}

func scanRows(rows *sql.Rows, fn func() error, values ...any) (err error) {
	for err == nil && rows.Next() {
		if err = rows.Scan(values...); err == nil {
			err = fn()
		}
	}
	return errors.Join(err, rows.Close(), rows.Err())
}
