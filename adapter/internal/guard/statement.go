package guard

import (
	"strings"

	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/limit"
)

// Statement returns the operation of an SQL statement.
func Statement(sql string) Operation { return Operation{sql, statementLabel} }

// EndsTransaction reports whether sql commits or rolls back, or frees a savepoint or tables. Refusing such a
// statement would lose work, or leave locks held.
func EndsTransaction(sql string) bool {
	return StartsWith(sql, "commit", "rollback", "end", "abort", "release", "unlock", "xa")
}

// StartsWith reports whether the first word of sql is one of words, in any case.
func StartsWith(sql string, words ...string) bool {
	sql = skipSpace(sql)
	first := sql[:wordLength(sql)]
	for _, word := range words {
		if len(first) == len(word) && strings.EqualFold(first, word) {
			return true
		}
	}
	return false
}

// statementLabel is the statement's first word and then the rest, with no comments, and with ? for each literal
// or list of them. It does not know the dialect, so it stops wherever dialects disagree on where a literal ends.
func statementLabel(sql string) label.Operation {
	var folded []byte
	previous := ""
	for rest := sql[:min(len(sql), limit.StatementBytes)]; ; {
		trimmed := skipSpace(rest)
		if trimmed == "" {
			break
		}
		if len(trimmed) < len(rest) && len(folded) > 0 {
			folded = append(folded, ' ')
		}
		previous, rest = nextToken(trimmed, previous)
		if list := strings.TrimSuffix(string(folded[max(len(folded)-3, 0):]), " "); previous == "?" && strings.HasSuffix(list, "?,") {
			folded = folded[:strings.LastIndexByte(string(folded), '?')]
		}
		folded = append(folded, previous...)
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(folded), ", (?)", ""), ",(?)", "") // the rows of an insert
	verb, rest, _ := strings.Cut(text, " ")
	if len(rest) > limit.LabelBytes { // long statements often differ only at their ends
		hash := label.Hash(rest)
		rest = strings.ToValidUTF8(rest[:limit.LabelBytes-len(hash)-len("… ")], "") + "… " + hash
	}
	if rest == "" {
		return label.Operation{strings.ToUpper(verb)}
	}
	return label.Operation{strings.ToUpper(verb), rest}
}

// nextToken returns how to show the first token of sql, and what follows it.
func nextToken(sql, previous string) (shown, rest string) {
	switch first, n := sql[0], wordLength(sql); {
	case first == '\'' || first == '"' || first == '`':
		inside, rest, closed := strings.Cut(sql[1:], sql[:1])
		if !closed || strings.Contains(inside, `\`) || strings.EqualFold(previous, "q") || strings.EqualFold(previous, "nq") {
			return "?", "" // only some dialects have escapes, and Oracle's q'[…]' can hold quotes
		}
		if first == '`' || first == '"' && isName(previous, rest) {
			return sql[:len(inside)+2], rest
		}
		if strings.HasPrefix(rest, sql[:1]) { // a doubled quote, so the literal goes on
			return "", rest
		}
		return "?", rest
	case first == '$':
		n = 1 + wordLength(sql[1:])
		if strings.HasPrefix(sql[n:], "$") { // PostgreSQL's $tag$…$tag$
			_, rest, _ = strings.Cut(sql[n+1:], sql[:n+1])
			return "?", rest
		}
		return "?", sql[n:]
	case '0' <= first && first <= '9':
		for strings.HasPrefix(sql[n:], ".") {
			n += 1 + wordLength(sql[n+1:])
		}
		return "?", sql[n:]
	default:
		return sql[:max(n, 1)], sql[max(n, 1):]
	}
}

// isName reports whether text in double quotes stands where only a name can. Elsewhere MySQL takes it as a literal.
func isName(previous, rest string) bool {
	return previous == "." || strings.HasPrefix(rest, ".") || StartsWith(previous, "from", "join", "into", "update", "table")
}

// skipSpace drops the spaces and comments at the start of sql.
func skipSpace(sql string) string {
	for sql != "" {
		switch {
		case sql[0] <= ' ':
			sql = sql[1:]
		case sql[0] == '#', strings.HasPrefix(sql, "--"):
			var line string
			if line, sql, _ = strings.Cut(sql, "\n"); strings.Count(line, "'")%2 != 0 && !strings.HasPrefix(line, "-- ") {
				return "" // in another dialect this is an operator, and a literal goes on
			}
		case strings.HasPrefix(sql, "/*"):
			var comment string
			if comment, sql, _ = strings.Cut(sql[2:], "*/"); strings.Contains(comment, "/*") {
				return "" // only some dialects nest comments
			}
		default:
			return sql
		}
	}
	return ""
}

func wordLength(sql string) (n int) {
	for ; n < len(sql); n++ {
		if c := sql[n]; c != '_' && c < 0x80 && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') {
			break
		}
	}
	return n
}
