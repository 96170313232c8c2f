"""The statistical tests that services share: has a rate fallen, and does a change pay?"""
