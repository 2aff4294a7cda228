# ["2027-01-03T01:30:00Z", "2027-01-04T01:30:00Z"]
output "next_backups" {
  value = provider::agecask::next_runs("30 2 * * *", "Europe/Berlin", "2027-01-02T12:00:00Z", 2)
}
