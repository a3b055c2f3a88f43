package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// groupKey is the annotation that holds a flag's heading in the help.
const groupKey = "group"

// flagGroup puts the flags that add defines under a heading.
func flagGroup(cmd *cobra.Command, heading string, add func()) {
	add()
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[groupKey] == nil {
			cobra.CheckErr(cmd.Flags().SetAnnotation(flag.Name, groupKey, []string{heading}))
		}
	})
}

// styleHelp lists a command's flags in the order of their definition, by group.
func styleHelp(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		var headings []string
		groups := map[string]*pflag.FlagSet{}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			heading := "Flags"
			if group := flag.Annotations[groupKey]; group != nil {
				heading = group[0]
			} else if flag.Name == "help" {
				return
			}
			if groups[heading] == nil {
				headings, groups[heading] = append(headings, heading), &pflag.FlagSet{}
			}
			groups[heading].AddFlag(flag)
		})
		text := []string{"Usage:\n  " + cmd.UseLine() + "\n", "Examples:\n" + cmd.Example + "\n"}
		for _, heading := range headings {
			text = append(text, heading+":\n"+groups[heading].FlagUsagesWrapped(helpWidth))
		}
		cmd.Print(strings.Join(text, "\n"))
		return nil
	})
}

const helpWidth = 100
