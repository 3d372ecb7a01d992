package demo

import "encoding/base64"

// report is a line of shell that says what the program is doing, by OSC 7501.
func report(state, message string) string {
	return `printf '\033]7501;state=` + state + `:msg=` + base64.StdEncoding.EncodeToString([]byte(message)) + `\033\\'`
}

// scripts returns the programs for the panes, by file name. They use only POSIX sh and sleep, and
// only print: nothing is deployed, compiled or migrated.
func scripts() map[string]string {
	return map[string]string{
		"deploy.sh": `printf '\033[1mRelease 2.4.0\033[0m\n'
for step in 'image built' 'staging is healthy' 'smoke tests passed'; do
	printf '  \033[32mok\033[0m  %s\n' "$step"
done
while :; do
	printf '\nDeploy to production? [y/n] '
	` + report("blocked:kind=question", "Deploy to production?") + `
	read -r answer || exit 1
	case $answer in
	[yY]*) break ;;
	[nN]*) echo 'Nothing was deployed.'; exit 0 ;;
	esac
done
` + report("working", "rolling out") + `
for host in web-1 web-2 web-3; do
	printf '  rolling out to %s\n' "$host"
	sleep 1
done
printf '\033[32mDeployed.\033[0m\n'
`,

		"agent.sh": `printf '\033[1m> Round refunds to the cent\033[0m\n'
printf '  \033[36mread\033[0m  billing/refund.go\n  \033[36medit\033[0m  billing/refund.go \033[32m+4 \033[31m-1\033[0m\n'
printf 'Run the migration? [y/n] '
` + report("blocked:kind=permission", "Run the migration?") + `
read -r answer || exit 1
echo 'This agent is only a script, so nothing was run.'
`,

		"backup.sh": `for table in users orders invoices; do
	printf '  \033[32mok\033[0m  %s\n' "$table"
done
echo 'The snapshot is verified.'
`,

		"api.sh": report("working", "serving") + `
n=0
while :; do
	for path in orders cart search health; do
		n=$((n + 1))
		printf '\033[32m200\033[0m GET /%-8s %3d ms\n' "$path" $((n * 37 % 90 + 4))
	done
	sleep 2
done
`,

		"shell.sh": report("idle", "a plain shell") + `
printf 'A real shell, with a scratch HOME.\nEnter attaches; Ctrl-] d comes back.\n'
exec sh
`,

		"compile.sh": report("working", "compiling") + `
n=0
while :; do
	for part in parser planner storage network api; do
		n=$((n + 1))
		printf '\033[36m[%4d]\033[0m compiling %s/unit_%d.c\n' "$n" "$part" $((n * 7 % 23))
		[ "$n" -lt 5 ] || sleep 1
	done
done
`,

		"tests.sh": `for name in login search checkout; do
	printf '\033[32mPASS\033[0m  %s\n' "$name"
done
printf '\033[31mFAIL\033[0m  refund: 41.99 is not 42.00\n\n3 passed, 1 failed\n'
exit 1
`,

		"migrate.sh": report("working", "copying the orders table") + `
printf 'This pane belongs to grace, who lets\nyou watch it but not type.\n'
rows=0
while :; do
	rows=$((rows + 1250))
	printf '\rorders: %d rows copied' "$rows"
	sleep 1
done
`,
	}
}
