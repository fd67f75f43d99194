from django import forms
from django.contrib.auth.models import User

from demo_shop.cart import MAX_QUANTITY
from demo_shop.models import Product


class QuantityForm(forms.Form):
    quantity = forms.IntegerField(min_value=0, max_value=MAX_QUANTITY)


def _on_sale() -> list[tuple[int, str]]:
    return list(Product.objects.filter(is_active=True).values_list("pk", "title"))


class AddForm(forms.Form):
    quantity = forms.IntegerField(min_value=1, max_value=MAX_QUANTITY, required=False)
    # A ModelMultipleChoiceField would pass the database a number that is too large for it.
    companions = forms.TypedMultipleChoiceField(
        choices=_on_sale, coerce=lambda pk: Product.objects.get(pk=pk), required=False
    )


class SearchForm(forms.Form):
    q = forms.CharField(max_length=200, required=False)


class SwitchForm(forms.Form):
    """An empty choice means shopping as a visitor."""

    customer = forms.ModelChoiceField(
        User.objects.filter(is_active=True, is_staff=False, is_superuser=False), required=False
    )
