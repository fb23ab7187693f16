package guard

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestStatementLabelShowsNoLiteral(t *testing.T) {
	for sql, want := range map[string]string{
		"select name from products where id = $1":                "SELECT name from products where id = ?",
		"-- name: Get :one\n/* secret */ SELECT  a\n\tFROM t2":   "SELECT a FROM t2",
		"select 1.5e10, 0xFF from t where a in (1, 2,3) and b=7": "SELECT ? from t where a in (?) and b=?",
		"insert into t values ('it''s secret', 2), ('b', 3)":     "INSERT into t values (?)",
		`SELECT * FROM "users" WHERE "users"."name" = "secret"`:  `SELECT * FROM "users" WHERE "users"."name" = ?`,
		"update `t` set a = 'x' # secret":                        "UPDATE `t` set a = ?",
		`select 'a\' secret', 'secret'`:                          "SELECT ?",
		"do $x$ secret $$ secret $x$ language sql":               "DO ? language sql",
		"select q'[it's secret]' from dual":                      "SELECT q?",
		"select /* /* */ secret */ 1":                            "SELECT",
		"select a #> '{\nsecret}' from t":                        "SELECT a",
		"select 'secret":                                         "SELECT ?",
		"":                                                       "",
	} {
		assert.Equal(t, want, statementLabel(sql).String(), sql)
	}
}

func TestLongStatementsKeepLabelsOfTheirOwn(t *testing.T) {
	columns := "select " + strings.Repeat("column, ", 50)
	assert.NotEqual(t, statementLabel(columns+"a from t").String(), statementLabel(columns+"a from u").String())
}

func FuzzStatementLabel(f *testing.F) {
	f.Add("select a from t where b = ", "it's")
	f.Fuzz(func(t *testing.T, before, literal string) {
		_ = statementLabel(before + literal)
		sql := "select '" + strings.ReplaceAll(literal, "'", "''") + "secret' from t"
		assert.NotContains(t, statementLabel(sql).String(), "secret")
	})
}

func TestEndsTransaction(t *testing.T) {
	for sql, want := range map[string]bool{
		"COMMIT": true, " /* a */ rollback to savepoint a": true, "commit;": true, "committed": false, "select 1": false, "": false,
	} {
		assert.Equal(t, want, EndsTransaction(sql), sql)
	}
}
