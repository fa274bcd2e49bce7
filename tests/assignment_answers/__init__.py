"""For each assignment: right answers unlike the master's, and classic mistakes with their cost.

OTHER gives the body of each answer cell. A mistake is the cell, what it says in the master, what
the student writes, and then each test that must fail.
"""
